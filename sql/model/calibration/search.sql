-- The cases with a relevant movie. A case with none among its candidates always scores 0, and is not scorable. A user's cases
-- share one unit of weight. Cases soon after cutoff_time weigh most, because models are rebuilt frequently.
create or replace temp table cf_evaluated_cases as
select
    case_key,
    user_id,
    count(*) as hits,
    round(exp(-percent_rank() over (order by event_time)) / count(*) over (partition by user_id), 6) as weight,
    case_key in (select case_key from cf_candidates where is_hit) as is_scorable
from cf_case_hits
inner join cf_cases using (case_key)
where is_new
group by case_key, user_id, event_time;

create or replace temp table cf_scorable_candidates as
from cf_candidates where case_key in (select case_key from cf_evaluated_cases where is_scorable);

set variable score_scales = (
    select list(weighted_sum order by recency_index)
    from (
        select recency_index, cf_internal.exact_sum(abs(weighted_sum)) as weighted_sum
        from (select unnest(weighted_sums) as weighted_sum, generate_subscripts(weighted_sums, 1) as recency_index from cf_candidates)
        group by recency_index
    )
);

-- A configuration is a point in five dimensions, scaled so that the defaults are near 0 and 1 is a large step. A parameter that a
-- setting fixes is not searched.
create or replace temp macro cf_clamp(value, low, high) as
least(greatest(value, low), high);

-- Coefficients of the five weighted sums: linear interpolation between the values of `recencies`.
create or replace temp macro cf_recency_coefficients(recency) as
[greatest(1 - abs(least(recency, 1.2) - grid_recency) / 0.3, 0) for grid_recency in getvariable('recencies')]::double[];

-- Maps each point to parameter values. recent_popularity_weight is scaled by the size of the weighted sums, which depends on
-- recency.
create or replace temp macro cf_decode_points(points) as table
select
    config_key,
    point,
    if(getvariable('is_dated'), coalesce(cf_setting('recency'), cf_clamp(0.6 + 0.35 * point[1], 0, 1.2)), 0) as recency,
    cf_recency_coefficients(recency) as recency_coefficients,
    coalesce(
        if(getvariable('is_dated'), cf_setting('trend'), null),
        greatest(exp(1.3 * point[2]) - 0.1, 0) * list_inner_product(getvariable('score_scales'), recency_coefficients)
        / nullif(list_inner_product(getvariable('score_scales'), cf_recency_coefficients(0.7)), 0),
        0
    ) as recent_popularity_weight,
    cf_clamp(0.03 * exp(1.1 * point[3]), 0.003, 0.3) as recent_popularity_horizon,
    if(getvariable('is_dated'), coalesce(cf_setting('trend'), cf_clamp(1 + 0.9 * point[4], 0, 4)), 0) as trend_ratio_power,
    cf_clamp(0.05 * exp(0.9 * point[5]), 0.003, 0.3) as trend_ratio_horizon
from query_table(points);

create or replace temp macro cf_horizon_index(horizon) as
1 + round(4 * log10(horizon / 0.003))::integer;

-- One row per row of `configs` and movie: the item priors `boost` and `base`, as in methods/learned.sql.
create or replace temp macro cf_config_priors(configs) as table
select
    config_key,
    movie_key,
    cf_internal.trend_boost(trend_ratios[cf_horizon_index(trend_ratio_horizon)], trend_ratio_power) as boost,
    recent_popularity_weight * recent_popularities[cf_horizon_index(recent_popularity_horizon)] as base,
    recency_coefficients[1] as coefficient_1, recency_coefficients[2] as coefficient_2,
    recency_coefficients[3] as coefficient_3, recency_coefficients[4] as coefficient_4,
    recency_coefficients[5] as coefficient_5
from cf_calibration_priors, query_table(configs);

-- One row per row of `configs` and row of `candidates`, with its score.
create or replace temp macro cf_score_candidates(configs, candidates) as table
with priors as materialized (
    from cf_config_priors(configs) where movie_key in (select movie_key from query_table(candidates))
)

select
    config_key, case_key, movie_key, is_hit, is_next,
    cf_internal.score(
        boost,
        weighted_sums[1] * coefficient_1 + weighted_sums[2] * coefficient_2 + weighted_sums[3] * coefficient_3
        + weighted_sums[4] * coefficient_4 + weighted_sums[5] * coefficient_5,
        base
    ) as score
from query_table(candidates)
inner join priors using (movie_key);

-- One row per configuration in `scored`: the weighted sum of nDCG@depth over `cases`.
create or replace temp macro cf_gains(scored, cases, depth) as table
with lists as (
    select config_key, case_key, max(score, depth) as best, list(score) filter (is_hit) as hit_scores
    from (select * replace (cf_sort_key(score, movie_key) as score) from query_table(scored))
    group by all
),

ideals as materialized (
    select case_key, cf_ideal_dcg(hits, depth) / weight as ideal from query_table(cases)
)

select config_key, cf_internal.exact_sum(
    coalesce(list_sum([1 / log2(list_position(best, hit_score) + 1) for hit_score in list_sort(hit_scores)]), 0) / ideal
) as gain
from lists
inner join ideals using (case_key)
group by config_key;

-- An approximately standard normal value that is the same in every DuckDB version.
create or replace temp macro cf_pseudo_normal(seed) as
2 * (list_sum([cf_stable_hash(concat(seed, ':', term_index)) / 2147483647 for term_index in range(3)]) - 1.5);

set variable center = [0.0 for _ in range(5)]::double[];
set variable round = 0;
