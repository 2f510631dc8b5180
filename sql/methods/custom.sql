-- A custom method: a table macro in the file whose name starts with my_. Its argument names a table with one row per list
-- and movie in the user's history: list_key, movie_id, rating, rated_at and preference. It returns the terms of the scores:
-- list_key, source_id (the movie or user that the term is attributed to), movie_id and contribution. docs/sql-tutorial.md has
-- an example.
create or replace macro cf_internal.custom_item_priors(method) as table
from cf_internal.neutral_item_priors(method);

create or replace macro cf_internal.custom_score_sources(method) as table
select * exclude (preference_rank) from cf_internal.movie_score_sources();

create or replace macro cf_internal.custom_source_item_weights(method) as table
with cf_history as (
    select score_sources.list_key, source_id as movie_id, score_sources.rating, rated_at, source_weight as preference
    from score_sources
    inner join history on score_sources.list_key = history.list_key and source_id = history.movie_id
)

select list_key, source_id::varchar as source_id, movie_id::varchar as item, contribution::double as item_weight
from query('from ' || method || '(''cf_history'')')
where isfinite(contribution::double);

create or replace macro cf_internal.custom_terms(method) as table
select
    list_key, source_id, coalesce(kind, 'user') as kind, coalesce(source, source_id) as source, 1::double as source_weight,
    null::double as rating, null::double as similarity, item, item_weight, cf_internal.exact_term(item_weight) as contribution,
    false as is_content_based,
    null::double as divisor
from source_item_weights
left join score_sources using (list_key, source_id);
