-- A file that was fitted on Spark has a model and no ratings. cf_internal.spark_rating_stats holds their summary statistics.

-- The error message for a query that needs the ratings of such a file. NULL in any other file.
create or replace macro cf_internal.no_ratings_message() as (
    select
        'This file holds a model that was fitted on Spark, without its ratings. Stored users'' lists are in '
        || 'the directory that "cfduck spark" wrote. For a fresh one, pass their history to recommend_for, or to '
        || '"cfduck recommend --profile FILE". For anything else, load ratings into another file.'
    from cf_internal.spark_rating_stats
);

-- A guard for use as a branch of a union: it has no rows, and raises that error if the file has no ratings.
create or replace view cf_internal.ratings_guard as
select null::varchar as movie_id
from cf_internal.spark_rating_stats
where case
    when exists (from main.ratings)
        then false
    else cf_internal.raise_error('no_ratings', cf_internal.no_ratings_message())
end;
