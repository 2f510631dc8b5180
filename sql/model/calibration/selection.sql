-- Sets the variable `calibrated` to the parameters at `center` if they beat the defaults, or else to the defaults, with their
-- nDCG@10 and that of a trending list. It is NULL without enough evidence. config_key 0 is `center`, 1 the defaults and 2
-- trending.
create or replace temp table cf_final_configs as
with center as (
    select 0 as config_key, getvariable('center') as point
),

defaults as (
    select cf_internal.default_hyperparameters(getvariable('is_dated')) as default_values
)

select * exclude (point) from cf_decode_points('center')
union all by name
select
    1 as config_key,
    if(getvariable('is_dated'), coalesce(cf_setting('recency'), default_values['recency']), 0) as recency,
    cf_recency_coefficients(recency) as recency_coefficients,
    coalesce(if(getvariable('is_dated'), cf_setting('trend'), null), default_values['heat_weight']) as recent_popularity_weight,
    default_values['heat_horizon'] as recent_popularity_horizon,
    coalesce(if(getvariable('is_dated'), cf_setting('trend'), null), default_values['rise_power']) as trend_ratio_power,
    default_values['rise_horizon'] as trend_ratio_horizon
from defaults
union all by name
select 2 as config_key, [0 for _ in range(5)]::double[] as recency_coefficients, 1 as recent_popularity_weight,
    default_values['heat_horizon'] as recent_popularity_horizon,
    0 as trend_ratio_power, default_values['rise_horizon'] as trend_ratio_horizon
from defaults;

create or replace temp table cf_final_gains as
with scored_candidates as materialized (
    from cf_score_candidates('cf_final_configs', 'cf_scorable_candidates')
)

select config_key, deep.gain, shallow.gain / (select cf_internal.exact_sum(weight) from cf_evaluated_cases) as ndcg
from cf_gains('scored_candidates', 'cf_evaluated_cases', 30) as deep
inner join cf_gains('scored_candidates', 'cf_evaluated_cases', 10) as shallow using (config_key);

set variable has_evidence = (
    select count(distinct user_id) >= getvariable('min_users') and count(*) filter (is_scorable) >= getvariable('min_cases')
    from cf_evaluated_cases
);

create or replace temp table cf_best_config as
from cf_final_configs
left join cf_final_gains using (config_key)
where config_key = 1 or (config_key = 0 and getvariable('has_evidence'))
order by gain * if(config_key = 1, 1 + getvariable('min_gain'), 1) desc, config_key desc
limit 1;

set variable calibrated = (
    select map {
        'recency': recency, 'heat_weight': recent_popularity_weight, 'heat_horizon': recent_popularity_horizon,
        'rise_power': trend_ratio_power, 'rise_horizon': trend_ratio_horizon,
        'ndcg': ndcg,
        'trending_ndcg': (select ndcg from cf_final_gains where config_key = 2),
        'cases': (select count(*) from cf_evaluated_cases),
        'heat_days': (
            select (epoch(max(rated_at)) - epoch(min(rated_at))) / 86400 from cf_calibration_time_ranks
            where later <= cf_best_config.recent_popularity_horizon
        )
    }::map(varchar, double)
    from cf_best_config
    where getvariable('has_evidence')
);
