-- Predicted ratings for a table of pairs, in its order. The first CTE has a cf_ name, since it would shadow a user's table
-- of the same name.
create or replace macro predict_pairs(pairs_table) as table
with cf_pairs as materialized (
    select row_number() over () as position, user_id::varchar as user_id, movie_id::varchar as movie_id
    from query_table(pairs_table)
    union all by name
    from cf_internal.model_guard
),

keyed as materialized (
    select *, (dense_rank() over (order by user_id))::integer as list_key from cf_pairs
),

distinct_pairs as (
    select distinct list_key, movie_id from keyed
),

user_history as materialized (
    select list_key, movie_id, rating
    from cf_internal.all_ratings
    inner join (select distinct list_key, user_id from keyed) using (user_id)
)

select
    keyed.user_id,
    keyed.movie_id,
    estimates.predicted_rating,
    estimates.baseline,
    estimates.support,
    nullif(concat_ws(
        ', ',
        case when keyed.list_key in (select list_key from user_history) then null else 'unknown user' end,
        case when estimates.raters > 0 then null else 'unknown movie' end
    ), '') as fallback
from keyed
left join cf_internal.estimates('distinct_pairs', 'user_history') as estimates
    on keyed.list_key = estimates.list_key and keyed.movie_id is not distinct from estimates.movie_id
order by keyed.position;

comment on macro table predict_pairs is
'Predicted ratings for each row of a table with user_id and movie_id, given by name. An unknown user or movie gets the biases alone, and fallback says so.';
