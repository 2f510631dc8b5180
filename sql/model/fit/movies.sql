-- One row per movie, rated or not, with a dense integer key in descending order of rater count.
create or replace temp table cf_movies as
select
    (row_number() over (order by raters desc, movie_id) - 1)::integer as movie_key,
    movie_id,
    cf_stable_hash(movie_id) as id_hash,
    raters,
    likes,
    raters as preference_count
from cf_internal.live_catalog();

-- Counting repeat purchases is memory-intensive, so it runs before the pair tables are allocated.
create or replace temp table cf_movie_repeats as from cf_repeat_rates('cf_repeat_counts');
