create or replace macro cf_internal.clamp(estimate, low, high) as
case when estimate is not null then least(greatest(round(estimate, 12), low), high) end;

-- One row per distinct rating, including NULL, with its row count.
create or replace view cf_internal.rating_counts as
select rating, count(*) as uses from main.ratings group by rating;

-- One row: the range and the sum of the ratings in `counts`. The range is that of the settings, widened to include every
-- rating except outliers, which are clamped to it.
create or replace macro cf_internal.rating_extent(counts) as table
with frequencies as materialized (
    from query_table(counts)
),

scale_range as (
    select
        least(setting['scale_min']::double, inliers.low) as low,
        greatest(setting['scale_max']::double, inliers.high) as high
    from cf_internal.inlier_range('frequencies') as inliers, cf_internal.config
)

select
    coalesce(sum(uses), 0)::bigint as ratings,
    coalesce(sum(uses) filter (rating is not null), 0)::bigint as rated,
    sum(cf_internal.clamp(rating, low, high)::decimal(18, 9) * uses::decimal(18, 0)) as rating_sum,
    any_value(low) as low,
    any_value(high) as high
from scale_range
left join frequencies on true;

-- One row: the rating scale.
--
-- A small table may not yet contain the extremes of its scale. So until it has 1,000 ratings, a new rating may lie
-- outside the range by up to `slack`, the width of the scale. The data is implicit when most rows have no rating.
-- The scale of a few ratings in implicit data is assumed to start at 1.
create or replace view cf_internal.scale as
with observed_extent as (
    select
        coalesce(spark_rating_stats.low, local_extent.low) as low,
        coalesce(spark_rating_stats.high, local_extent.high) as high,
        coalesce(spark_rating_stats.rated, local_extent.rated) as rated,
        coalesce(
            spark_rating_stats.rating_sum::double / nullif(spark_rating_stats.rated, 0), local_extent.rating_sum::double / local_extent.rated
        ) as mean,
        coalesce(
            spark_rating_stats.rated < spark_rating_stats.ratings / 2, local_extent.rated < local_extent.ratings / 2 or local_extent.ratings = 0
        ) as is_implicit
    from cf_internal.rating_extent('cf_internal.rating_counts') as local_extent
    left join cf_internal.spark_rating_stats on true
),

scale_range as (
    select
        least(setting['scale_min']::double, observed_extent.low) as low,
        greatest(setting['scale_max']::double, observed_extent.high) as high,
        observed_extent.mean,
        observed_extent.rated > 0 as has_ratings,
        observed_extent.is_implicit,
        setting['purchases']::double > 0 as has_purchases,
        setting['scale_max'] is not null or observed_extent.rated >= 1000 as is_settled,
        setting['neutral_point']::double as neutral_point,
        setting['liked_point']::double as liked_point,
        setting['repeat_power']::double as repeat_power
    from observed_extent, cf_internal.config
)

select
    low,
    high,
    mean,
    has_ratings,
    is_implicit,
    is_settled,
    has_purchases,
    repeat_power,
    case when is_implicit and not is_settled and low > 1 then 1 else low end as bottom,
    bottom + neutral_point * (high - bottom) as neutral,
    bottom + liked_point * (high - bottom) as liked,
    case when is_settled then 0 else greatest(high - low, 4) end as slack,
    {'bottom': bottom, 'neutral': neutral, 'high': high, 'repeat_power': repeat_power, 'is_implicit': is_implicit} as curve
from scale_range;

-- One row: the same, with the learned model's parameters, which are NULL if there is no model.
create or replace view cf_internal.model_scale as
select
    scale.*,
    model.is_dated,
    fitted.fitted['recency'] as recency,
    fitted.fitted['again_half_life'] as again_half_life,
    fitted.fitted['again_share'] as again_share,
    model.mean_rating,
    model.settings['model_bias_shrinkage']::double as bias_shrinkage,
    model.settings['model_residual_shrinkage']::double as residual_shrinkage
from cf_internal.scale
cross join cf_internal.fitted
left join cf_internal.model on true;
