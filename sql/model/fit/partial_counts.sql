-- Sums over users. Like cf_movie_errors, cf_squares and cf_pair_sums, they are additive over disjoint sets of users, which lets
-- the fit run on Spark.
create or replace temp view cf_user_totals as
select
    coalesce(sum(history_length), 0)::bigint as preference_count,
    coalesce(sum(history_length::bigint * least(history_length, 300)), 0)::bigint as pairs,
    sum(history_length) filter (may_have_order)::bigint as may_have_order,
    sum(history_length * cf_users.has_order::integer) filter (cf_users.may_have_order)::bigint as has_order,
    sum(timestamp_count) filter (cf_users.may_have_order and cf_users.has_order)::bigint as timestamp_count
from cf_users;

-- Per movie: the purchase count (times), and the number of those that were not a user's first (repeats).
create or replace temp view cf_repeat_counts as
select
    movie_id,
    count(distinct (user_id, order_id, happened_at)) as times,
    times - count(distinct user_id) as repeats
from cf_internal.effective_events
where
    user_id is not null and event_weight > 0 and (is_purchase or not getvariable('scale')['has_purchases'])
    and (happened_at > (select moment from cf_internal.reference_time)) is not true
group by movie_id;

create or replace temp view cf_time_ranks as from cf_internal.live_time_quantiles;
