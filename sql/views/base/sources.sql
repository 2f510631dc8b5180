-- Internal aliases of the public tables. Macros read only these, so that a macro in an attached file cannot resolve
-- "ratings" to a table of the caller's.
create or replace view cf_internal.all_ratings as
select user_id, movie_id, rating, rated_at from main.ratings;

create or replace view cf_internal.all_movies as
select
    movie_id,
    coalesce(title, movie_id) as title,
    year,
    coalesce(genres, []) as genres,
    imdb_id
from main.movies;

create or replace view cf_internal.all_placements as
select name, question, options, fields from main.placements;

create or replace view cf_internal.all_events as
from main.events;

create or replace view cf_internal.all_attributes as
select movie_id, lower(name) as name, value from main.movie_attributes;

comment on table main.events is
'One row per line of a log. A pair counts only while it is in ratings. Rows that you insert count after the next build.';
