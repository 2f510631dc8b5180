-- Recomputes cf_internal.stored_event_sums from all events.
delete from cf_internal.stored_event_sums;

insert into cf_internal.stored_event_sums from cf_internal.event_sums order by user_id;
