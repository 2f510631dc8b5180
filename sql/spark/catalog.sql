-- On the driver: stores the counts in model_movies, which replace the ratings until the model is stored, and creates the input of
-- load/store/add_missing_movies.sql.
insert into cf_internal.model_movies by name from cf_popularity where raters > 0;

create temp table cf_rated_movies as
select
    movie_id,
    null::varchar as title,
    null::varchar as year,
    null::varchar as genres,
    null::varchar as imdb_id,
    0 as line,
    null::varchar as problem
from cf_popularity;
