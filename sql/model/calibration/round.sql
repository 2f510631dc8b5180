-- One round of an evolution strategy: samples points around `center`, and moves `center` to the mean of the best quarter.
-- Averaging reduces noise. Points are sampled in antithetic pairs, so `center` does not drift along a parameter that has no
-- effect.
set variable round = getvariable('round') + 1;

create or replace temp table cf_configs as
with points as (
    select
        config_key::integer as config_key,
        list_transform(getvariable('center'), lambda value, dimension:
            value + pow(0.85, getvariable('round') - 1) * (1 - 2 * (config_key % 2))
            * cf_pseudo_normal(concat(getvariable('round'), ':', config_key // 2, ':', dimension))
        ) as point
    from range(32) as configs (config_key)
)

from cf_decode_points('points');

set variable center = coalesce((
    -- DuckDB would score all configurations on one thread. Two halves get one thread each.
    with even_configs as (from cf_configs where config_key % 2 = 0),
    odd_configs as (from cf_configs where config_key % 2 = 1),
    even_scores as (from cf_score_candidates('even_configs', 'cf_scorable_candidates')),
    odd_scores as (from cf_score_candidates('odd_configs', 'cf_scorable_candidates')),

    gains as (
        from cf_gains('even_scores', 'cf_evaluated_cases', 30) union all from cf_gains('odd_scores', 'cf_evaluated_cases', 30)
    ),

    best_points as (
        select point from gains inner join cf_configs using (config_key) order by gain desc, config_key limit 8
    )

    select list(mean order by dimension)
    from (
        select dimension, round(cf_internal.exact_sum(value) / count(*), 4) as mean
        from (select unnest(point) as value, generate_subscripts(point, 1) as dimension from best_points)
        group by dimension
    )
), getvariable('center'));
