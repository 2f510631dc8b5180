-- The sampled users' ratings and events, one row each. A guest order is treated as a user, as in fit/source.sql.
create or replace temp view cf_sample as
with sampled_users as (
    select user_id from cf_users where id_hash < getvariable('sampled_share') * 2147483647 and getvariable('needs_calibration')
),

interactions as (
    select user_id, movie_id, rating, rated_at, null::double as event_weight, false as is_repeatable
    from cf_internal.pairs
    where rating is not null or event_weight is null
    union all
    select
        coalesce(events.user_id, chr(31) || order_id),
        events.movie_id,
        null,
        happened_at,
        round(1024 * event_weight * if(is_purchase, 1 + log10(greatest(quantity, 1)), quantity)) / 1024,
        event_weight > 0 and (is_purchase or not getvariable('scale')['has_purchases'])
    from cf_internal.effective_events as events
    left join main.ratings on events.user_id = ratings.user_id and events.movie_id = ratings.movie_id
    where events.user_id is null or ratings.user_id is not null
)

from interactions
semi join sampled_users using (user_id)
where (rated_at > (select moment from cf_internal.reference_time)) is not true;
