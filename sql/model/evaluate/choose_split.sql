-- Returns the default split: date if enough users have rows on both sides of the cutoff (fewer suffice for an event log), random
-- if most histories have no time order, and otherwise latest. The variable date_share is the held-out share.
with cutoff as (
    select quantile_disc(session_start, 1 - getvariable('date_share')) as event_time, min(session_start) as first_time
    from cf_observations
    where is_positive
),

users as (
    select count(*) as history, min(session_start) as first_time, max(session_start) as last_time, bool_or(kind is not null) as is_logged
    from cf_observations
    where is_positive and user_id is not null
    group by user_id
),

statistics as (
    select
        count(*) as users,
        count(*) filter (users.first_time < cutoff.event_time and last_time >= cutoff.event_time) as spanning_users,
        coalesce(sum(history) filter (users.first_time < last_time), 0)
        >= 0.5 * coalesce(sum(history) filter (history > 1), 1) as has_order,
        bool_or(is_logged) as is_event_log
    from users, cutoff
)

select case
    when users = 0 then if(cutoff.first_time < cutoff.event_time, 'date', 'random')
    when is_event_log and spanning_users >= least(20, users / 3) then 'date'
    when not has_order then 'random'
    when spanning_users >= least(500, users / 3) then 'date'
    else 'latest'
end
from statistics, cutoff;
