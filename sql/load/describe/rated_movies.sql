-- Creates cf_rated_movies: each movie in cf_cleaned, with the metadata from the ratings file. Its title is the most frequent
-- one, not counting returns. A title column that mostly differs between rows of one movie holds review headlines, and is ignored.
-- With the variable may_be_headlines, the column is used only if repeated movies show agreement. With is_title_explicit,
-- the user selected the column, so it is always used. Returns whether the titles are used.
create or replace temp table cf_title_spellings as
select movie_id, title, year, genres, count(*) as row_count, count(*) filter (coalesce(quantity, 1) > 0) as sale_count
from cf_cleaned
where problem is null
group by all;

set variable has_titles = (
    with title_counts as (
        select movie_id, sum(row_count) as row_count from cf_title_spellings where title is not null group by movie_id, lower(title)
    ),

    agreement as (
        select (max(row_count) - 1) / (sum(row_count) - 1) as share from title_counts group by movie_id having sum(row_count) > 1
    )

    select getvariable('is_title_explicit') or coalesce(avg(share) > 0.5, not getvariable('may_be_headlines')) from agreement
);

create or replace temp table cf_rated_movies as
select
    movie_id,
    if(getvariable('has_titles'), min_by(title, (-sale_count, -row_count, title)), null) as title,
    if(min(year) = max(year), min(year), null) as year,
    min(genres) as genres,
    null::varchar as imdb_id,
    0 as line,
    null::varchar as problem
from cf_title_spellings
group by movie_id;

select getvariable('has_titles');
