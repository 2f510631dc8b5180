-- Impressions count for shown_days, measured back from the latest impression at build time.
create or replace table cf_internal.impression_cutoff as
select epoch(least(max(shown_at), cf_internal.utc_now())) - 86400 * any_value(setting['shown_days']::double) as seconds
from (
    select happened_at as shown_at
    from main.events
    where user_id is not null and kind in (select name from cf_internal.default_event_kinds where meaning = 'impression')
    union all
    select date_trunc('hour', served_at) from main.served where user_id is not null and question = 'recommend'
), cf_internal.config;

create or replace macro cf_internal.is_recent_impression(shown_at) as
coalesce(epoch(shown_at) > (select seconds from cf_internal.impression_cutoff), true);
