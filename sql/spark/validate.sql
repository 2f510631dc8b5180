-- One row per task. Partitions have the same distribution, so one quantile from each splits all timestamps into equal ranges.
create temp view cf_time_boundaries as
select
    quantile_disc(rated_at, getvariable('partition_index') / getvariable('partition_count'))
        filter (getvariable('partition_index') > 0) as boundary
from main.ratings;

create temp view cf_rating_counts as from cf_internal.rating_counts;

create temp view cf_days as from cf_internal.daily_activity;

-- Raises an error if a task's ratings or events are invalid. The variable has_returned is true if the input had a `returned`
-- column.
with errors as (
    select
        case
            when coalesce(user_id, '') = '' then format('A rating of movie "{}" has no user_id.', coalesce(movie_id, ''))
            when coalesce(movie_id, '') = '' then format('A rating by user "{}" has no movie_id.', user_id)
            when rating not between -1000000 and 1000000
                then format('User "{}" has the rating {}. A rating is NULL, or within ±1,000,000.', user_id, rating)
        end as message
    from main.ratings
    union all
    select format(
        'User "{}" has movie "{}" in {} rows. Ratings have one row for a pair; give a log as events.',
        user_id, movie_id, count(*)
    )
    from main.ratings
    group by user_id, movie_id
    having count(*) > 1
    union all
    select
        case
            when coalesce(movie_id, '') = '' then 'An event has no movie_id.'
            when user_id = '' then 'An event has an empty user_id. That of a guest is NULL.'
            when user_id is null and order_id is null then 'An event has neither a user_id nor an order_id.'
            when isfinite(quantity + returned) is not true
                then format('An event of movie "{}" has no number as its quantity, or as what was returned.', movie_id)
            when (quantity < 0 or kind in (select name from cf_internal.default_event_kinds where meaning = 'return'))
                and not getvariable('has_returned')
                then 'The events have returns, but no column "returned" that says how much of each purchase came back.'
        end
    from main.events
)

select cf_internal.raise_error('invalid_rows', min(message)) from errors having count(message) > 0;
