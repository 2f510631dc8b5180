-- Query-time representation of the model: integer item keys, and each movie's weights as lists.
create or replace table cf_internal.items as
select
    (row_number() over (order by raters desc, movie_id))::integer as item,
    model_movies.*,
    cf_internal.log_popularity(raters, max(raters) over ()) as log_popularity,
    (row_number() over (order by likes desc, raters desc, movie_id))::integer as popularity_rank,
    (row_number() over (order by movie_id))::integer as id_order,
    cf_internal.trend_boost(coalesce(trend_ratio, 1), fitted['rise_power']) as fitted_trend_boost,
    -- Without timestamps, recent popularity is the share of all likes.
    fitted['heat_weight'] * coalesce(recent_popularity, likes / greatest(sum(likes) over (), 1)) as fitted_base
from cf_internal.model_movies, cf_internal.fitted
order by item;

-- One row per source movie. Weights are quantized to multiples of 2^−24, so that sums of their products are exact in any order.
create or replace table cf_internal.weight_lists as
select
    sources.movie_id,
    list(items.item) as items,
    list((round(weights.weight * 16777216) / 16777216)::float) as weights,
    list(weights.is_content_based is true) as are_content_based
from cf_internal.model_weights as weights
inner join cf_internal.items on weights.movie_id = items.movie_id
inner join cf_internal.items as sources on weights.neighbor_id = sources.movie_id
group by sources.movie_id, sources.item
order by sources.item;

create index weight_lists_by_movie on cf_internal.weight_lists (movie_id);

-- Symmetrized weights: the mean of both directions, because an unpopular movie has few outgoing weights.
create or replace table cf_internal.mutual_weights as
with directed_edges as materialized (
    select items.item, unnest(weight_lists.items) as other_item, unnest(weight_lists.weights) as weight
    from cf_internal.weight_lists
    inner join cf_internal.items using (movie_id)
),

means as (
    select item, other_item, sum(weight) / 2 as weight
    from (from directed_edges union all select other_item, item, weight from directed_edges)
    group by item, other_item
)

select item, list(other_item) as items, list(weight) as weights from means group by item order by item;

create or replace table cf_internal.residuals as
select
    items.item,
    items.movie_id,
    items.bias,
    items.raters,
    neighbors.items,
    neighbors.weights
from cf_internal.items
left join (
    select residuals.movie_id, list(items.item) as items, list(residuals.weight) as weights
    from cf_internal.model_residuals as residuals
    inner join cf_internal.items on residuals.neighbor_id = items.movie_id
    group by residuals.movie_id
) as neighbors using (movie_id)
order by items.item;

create index residuals_by_movie on cf_internal.residuals (movie_id);

-- Constant macros that the query planner branches on. DuckDB evaluates a default value when it creates the macro.
set variable cf_auto_method = (select coalesce(any_value(auto_method), 'user') from cf_internal.model);
create or replace macro cf_internal.auto_method(value := getvariable('cf_auto_method')) as value;

set variable cf_model_kind = (
    select case when count(mean_rating) > 0 then 'rated' when count(*) > 0 then 'unrated' else 'absent' end from cf_internal.model
);
create or replace macro cf_internal.model_kind(value := getvariable('cf_model_kind')) as value;
