-- Creates cf_pairs from cf_parsed, in file order. A value that is not a movie id is matched as a title,
-- unless it came from an id column. A value that matches nothing is left unchanged.
create or replace temp table cf_pairs as
with catalog as materialized (
    from cf_internal.live_catalog()
),

titles as materialized (
    select distinct
        concat(coalesce(movie_id, title), ' ', year) as position,
        null::varchar as id,
        coalesce(movie_id, title) as title,
        cf_year(year) as year,
        null::varchar as imdb_id
    from cf_parsed
    where id is null and (movie_id is null or year is not null or movie_id not in (select movie_id from catalog))
),

title_matches as (
    select position, min(movie_id) as movie_id
    from cf_internal.match_movies('titles', 'cf_internal.movie_keys')
    group by position
    having count(*) = 1
)

select
    cf_parsed.user_id,
    coalesce(
        cf_parsed.id,
        title_matches.movie_id,
        coalesce(cf_parsed.movie_id, cf_parsed.title) || ' (' || cf_parsed.year || ')',
        cf_parsed.movie_id,
        if(cf_parsed.title in (select movie_id from catalog), 'title:' || cf_parsed.title, cf_parsed.title)
    ) as movie_id
from cf_parsed
left join title_matches on concat(coalesce(cf_parsed.movie_id, cf_parsed.title), ' ', cf_parsed.year) = title_matches.position
order by cf_parsed.line;
