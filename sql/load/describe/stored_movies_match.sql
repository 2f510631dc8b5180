-- Returns whether the stored movies also describe the ratings that are about to replace the stored ones. Shared ids alone
-- are not evidence, since many data sets number theirs from 1. One of these must hold:
--   the new file has titles, and half of them equal the stored ones (if it has titles, this test alone decides);
--   half the rows of the smaller set of ratings are in the other;
--   most new ids are stored, and far more than their numbering would give by chance.
create or replace temp macro cf_id_number(id) as
try_cast(regexp_extract(id, '^\D{0,6}(\d+)$', 1) as double);

with titles as (
    select avg((
        cf_internal.title_key(cf_internal.display_title(named.title)) = cf_internal.title_key(movies.title)
    )::integer) as match_share
    from cf_rated_movies as named
    inner join main.movies using (movie_id)
    where named.title is not null and movies.title <> movies.movie_id
),

shared_rows as (
    select count(*) / least((select count(*) from cf_incoming), (select count(*) from main.ratings)) as share
    from cf_incoming as incoming
    inner join main.ratings as stored using (user_id, movie_id)
    where incoming.rating is not distinct from stored.rating and coalesce(incoming.rated_at = stored.rated_at, true)
),

new_ids as (
    select
        avg((movie_id in (select movie_id from main.movies))::integer) as stored_share,
        avg((cf_id_number(movie_id) is not null)::integer) as numeric_share,
        min(cf_id_number(movie_id)) as min_number,
        max(cf_id_number(movie_id)) as max_number
    from cf_rated_movies
),

chance as (
    select count(*) / any_value(max_number - min_number + 1) as stored_share
    from main.movies, new_ids
    where cf_id_number(movies.movie_id) between min_number and max_number
)

select coalesce(
    titles.match_share >= 0.5,
    shared_rows.share >= 0.5
    or (new_ids.numeric_share < 0.5 and new_ids.stored_share >= 0.2)
    or (new_ids.stored_share >= 0.8 and chance.stored_share < new_ids.stored_share / 2),
    false
)
from titles, shared_rows, new_ids, chance;
