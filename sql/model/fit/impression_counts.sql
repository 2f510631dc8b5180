-- Recent impressions per user and movie, counted from two sources: impression events (are_impressions), and recommend lists in
-- `served`. Served lists count at most once per hour, because a site may fetch one for every page. A list and its impression
-- event are the same impression, so queries use the greater of the two counts.
create or replace table cf_internal.impression_counts as
with shown as (
    select user_id, movie_id, happened_at as shown_at, quantity as times, true as are_impressions
    from main.events
    where kind in (select name from cf_internal.default_event_kinds where meaning = 'impression')
    union all
    select distinct user_id, movie_id, date_trunc('hour', served_at), 1, false
    from (select user_id, served_at, unnest(movie_ids) as movie_id from main.served where question = 'recommend')
)

select user_id, movie_id, sum(times) as times, are_impressions
from shown
where user_id is not null and cf_internal.is_recent_impression(shown_at)
group by user_id, movie_id, are_impressions
order by user_id;
