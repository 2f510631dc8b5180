-- One row per source movie: its largest weights, as in fit/weights.sql.
create or replace temp table cf_calibration_weights as
select neighbor_key, list(movie_key) as movie_keys, list(discounted_weight) as weights
from (
    select neighbor_key, movie_key, round(1048576 * cf_discount_by_popularity(weight, preference_count)) / 1048576 as discounted_weight
    from cf_solved_weights
    inner join cf_movies using (movie_key)
    qualify row_number() over (partition by neighbor_key order by discounted_weight desc, movie_key) <= cf_setting('model_max_weights')
)
group by neighbor_key;

-- One row per movie: its recent popularity and trend ratio at each value of `horizons`; see views/base/trend.sql.
create or replace temp table cf_calibration_time_ranks as
with times as (
    select rated_at, count(*) as ratings from cf_calibration_pairs where rated_at is not null or not getvariable('is_dated') group by all
)

from cf_internal.time_quantiles('times');

create or replace temp table cf_calibration_priors as
with decays as (
    select rated_at, horizon, cf_internal.exact_decay(if(getvariable('is_dated'), later, 0) / horizon) as decay
    from cf_calibration_time_ranks, (select unnest(getvariable('horizons')) as horizon)
),

sums as (
    select movie_id, horizon, count(*) as dated, sum(decay) as recent, sum(decay * is_liked::integer) as liked
    from cf_calibration_pairs as pair
    inner join decays on pair.rated_at is not distinct from decays.rated_at
    group by movie_id, horizon
),

shares as (
    select
        movie_id, horizon, cf_internal.recent_popularity(liked, sum(liked) over per_horizon) as recent_popularity,
        cf_internal.trend_ratio(recent, dated, sum(recent) over per_horizon, sum(dated) over per_horizon) as trend_ratio
    from sums
    window per_horizon as (partition by horizon)
)

select
    movie_key,
    coalesce(list(recent_popularity order by horizon) filter (recent_popularity is not null), [0 for _ in getvariable('horizons')]) as recent_popularities,
    coalesce(list(trend_ratio order by horizon) filter (trend_ratio is not null), [1 for _ in getvariable('horizons')]) as trend_ratios
from cf_movies
left join shares using (movie_id)
group by movie_key;

-- A case is a validation point: a user with a non-empty history, and a held-out time at which they interacted. Cases are sampled
-- round-robin over users, so that a few very active users do not dominate.
create or replace temp table cf_cases as
with user_times as (
    select user_id, event_time, sum(count(*)) over (partition by user_id order by event_time) - count(*) as earlier
    from cf_calibration_rows
    group by user_id, event_time
),

-- Each user's first held-out time comes first, and the others follow in shuffled order.
shuffled_rows as (
    select
        *,
        cf_stable_hash(concat(user_id, ':', event_time::bigint)) as shuffle_key,
        row_number() over (partition by user_id order by event_time > first_time, shuffle_key, event_time) as user_case_rank
    from (
        select *, min(event_time) over (partition by user_id) as first_time
        from user_times
        where event_time >= getvariable('cutoff_time') and earlier > 0
    )
)

select (row_number() over round_robin)::integer as case_key, user_id, event_time
from shuffled_rows
where user_case_rank <= 25
window round_robin as (order by user_case_rank, shuffle_key, user_id)
qualify
    row_number() over round_robin <= getvariable('max_cases')
    and sum(least(earlier, 300)) over round_robin <= getvariable('max_case_rows');

-- One row per case and earlier movie of its user, with the source weight at each value of `recencies`.
create or replace temp table cf_case_histories as
with sources as (
    select case_key, movie_id, max(earlier.event_time) as event_time, cf_pair_preference(rating, event_weight) as preference
    from cf_cases
    inner join cf_calibration_rows as earlier on cf_cases.user_id = earlier.user_id and earlier.event_time < cf_cases.event_time
    group by case_key, movie_id
),

sources_with_age as (
    select *, rank() over newest_first as first_age, count(*) over newest_first as last_age
    from sources
    window newest_first as (partition by case_key order by event_time desc)
)

select
    case_key,
    movie_id,
    movie_key,
    first_age <= 300 as is_source,
    [
        cf_internal.source_weight(preference, first_age, last_age, if(getvariable('is_dated'), recency, 0)) for recency in getvariable('recencies')
    ] as source_weights
from sources_with_age
left join cf_movies using (movie_id);

-- The relevant movies of a case: the next five that the user liked, or the whole next order. is_new excludes repurchases, and
-- is_next includes them.
create or replace temp table cf_case_hits as
with later as (
    select case_key, movie_id, min(later.event_time) as event_time
    from cf_cases
    inner join cf_calibration_rows as later on cf_cases.user_id = later.user_id and later.event_time >= cf_cases.event_time
    group by case_key, movie_id
    having cf_is_liked(rating, event_weight)
),

rows_with_repeat_flag as (
    select later.*, sources.movie_id is not null as is_repeat from later left join cf_case_histories as sources using (case_key, movie_id)
)

select
    case_key,
    movie_id,
    is_repeat,
    not is_repeat and rank() over (partition by case_key, is_repeat order by event_time) <= 5 as is_new,
    rank() over (partition by case_key order by event_time) <= 5 as is_next
from rows_with_repeat_flag;

-- The DCG of a perfect list with `hits` relevant movies.
create or replace temp macro cf_ideal_dcg(hits, depth) as
list_sum([1 / log2(hit_rank + 1) for hit_rank in generate_series(1, least(hits, depth))]);
