-- Stores cf_new_events. With this sort order, a filter on one user reads one contiguous
-- range of each load, and a filter on time skips earlier loads.
delete from main.events where rowid in (select row_key from cf_superseded_events);

insert into main.events by name
from cf_new_events order by user_id, happened_at;

update main.events as stored
set returned = cf_net_events.returned
from cf_net_events
where not cf_net_events.is_new and stored.rowid = cf_net_events.row_key and stored.returned <> cf_net_events.returned;
