-- For ratings that identify movies by title and are added to stored movies: replaces each title with the stored movie's id,
-- so that the movie is not listed twice. Unless the variable is_title is true, a number or a stored id is treated as an id.
-- A title that matches nothing is a new movie.
create or replace temp table cf_titles as
with titled_movies as materialized (
    from cf_internal.movie_keys
    where year is not null or title <> cf_internal.display_title(movie_id)
),

titles as materialized (
    select
        row_number() over () as position,
        null::varchar as id,
        movie_id as title,
        cf_year(year) as year,
        null::varchar as imdb_id
    from (select distinct movie_id, cf_year(year)::varchar as year from cf_cleaned where problem is null)
    where getvariable('is_title')
        or not (cf_is_number(movie_id) or movie_id in (select movie_id from cf_internal.all_movies))
)

select titles.title, titles.year, min(matched.movie_id) as movie_id, count(*) as match_count
from titles
inner join cf_internal.match_movies('titles', 'titled_movies') as matched on titles.position = matched.position
group by titles.title, titles.year;

select cf_internal.raise_error(
    'ambiguous_movie', format('"{}" matches {} stored titles. Add its year, or use its id.', title, match_count), value := title
)
from cf_titles
where match_count > 1;

update cf_cleaned
set movie_id = cf_titles.movie_id, year = null
from cf_titles
where cf_cleaned.movie_id = cf_titles.title and cf_year(cf_cleaned.year) is not distinct from cf_titles.year;

-- A remake of a stored movie whose id is its bare title needs an id of its own.
update cf_cleaned
set movie_id = format('{} ({})', cf_cleaned.movie_id, cf_year(cf_cleaned.year))
from cf_internal.all_movies as stored
where cf_cleaned.movie_id = stored.movie_id and cf_year(cf_cleaned.year) <> stored.year;
