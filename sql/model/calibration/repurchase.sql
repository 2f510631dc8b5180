-- Adds again_half_life and again_share (the weight of repurchases relative to new items) to the variable `calibrated`. A grid
-- search runs on the same cases, with repurchases counted as hits, and the best configurations are averaged.
create or replace temp table cf_repurchase_cases as
select case_key, count(*) as hits, 1 as weight
from cf_case_hits
where is_next
group by case_key
qualify sum(bool_or(is_repeat)::integer) over () >= getvariable('min_cases') and getvariable('is_dated');

set variable half_lives = if(
    cf_setting('again_half_life') is null, [pow(3, step) for step in range(-1, 8)], [cf_setting('again_half_life')]
);

-- The score of methods/again.sql at each half-life, for each user's most frequent and most recent purchases.
create or replace temp table cf_repurchase_candidates as
with purchases as (
    select distinct case_key, movie_id, earlier.event_time, (cf_cases.event_time - earlier.event_time) / 86400 as days
    from cf_cases
    semi join cf_repurchase_cases using (case_key)
    inner join cf_calibration_rows as earlier on cf_cases.user_id = earlier.user_id and earlier.event_time < cf_cases.event_time
    where is_repeatable
),

shortlist as (
    select case_key, movie_id
    from purchases
    group by case_key, movie_id
    qualify least(
        row_number() over (partition by case_key order by count(*) desc, min(days), movie_id),
        row_number() over (partition by case_key order by min(days), count(*) desc, movie_id)
    ) <= 30
),

repeats as (
    select movie_id, count(distinct (user_id, event_time)) as times, times - count(distinct user_id) as repeats
    from cf_calibration_rows
    where is_repeatable and event_time < getvariable('cutoff_time') and not starts_with(user_id, chr(31))
    group by movie_id
),

multipliers as (
    select movie_id, movie_key, cf_internal.repeat_weight(boost, rate) as multiplier
    from cf_config_priors('cf_best_config')
    inner join cf_movies using (movie_key)
    left join cf_repeat_rates('repeats') using (movie_id)
)

select
    case_key,
    half_life,
    coalesce(movie_key, 1000000 + cf_stable_hash(movie_id) % 1000000) as movie_key,
    coalesce(multiplier, 1) * sum(round(1048576 * cf_internal.decay(days, half_life))) / 1048576 as score,
    any_value(hits.is_next) is true as is_hit
from purchases
semi join shortlist using (case_key, movie_id)
left join multipliers using (movie_id)
left join cf_case_hits as hits using (case_key, movie_id)
cross join (select unnest(getvariable('half_lives')) as half_life)
group by case_key, half_life, movie_id, movie_key, multiplier
qualify row_number() over (partition by case_key, half_life order by score desc, movie_id) <= 10;

set variable calibrated = map_concat(getvariable('calibrated'), (
    with configs as materialized (
        select (row_number() over (order by half_life, share))::integer as config_key, *
        from (select unnest(getvariable('half_lives')) as half_life), (
            select unnest(if(cf_setting('again_share') is null, [pow(2.5, step) for step in range(-6, 2)], [1])) as share
        )
    ),

    new_items as materialized (
        from cf_score_candidates('cf_best_config', 'cf_candidates')
        semi join cf_repurchase_cases using (case_key)
        qualify row_number() over (partition by case_key order by score desc, movie_key) <= 10
    ),

    scored_candidates as (
        select config_key, case_key, movie_key, is_hit, coalesce(cf_setting('again_share'), share) * score as score
        from cf_repurchase_candidates inner join configs using (half_life)
        union all
        select configs.config_key, case_key, movie_key, is_next, score from new_items, configs
    ),

    best_config as (
        from cf_gains('scored_candidates', 'cf_repurchase_cases', 10)
        inner join configs using (config_key)
        qualify row_number() over (order by gain desc, config_key) <= ceil(count(*) over () / 12)
    )

    select map {
        'again_half_life': exp(cf_internal.exact_sum(ln(half_life)) / count(*)),
        'again_cases': (select count(*) from cf_repurchase_cases),
        'again_share': exp(cf_internal.exact_sum(ln(share)) / count(*))
    }
    from best_config
    having count(*) > 0 and getvariable('has_evidence')
));
