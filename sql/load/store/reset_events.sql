-- Resets the event settings before a replacement stores its own: deletes the weights that equal their defaults.
delete from main.settings
where (name, value::varchar) in (select ('weight_' || name, weight::varchar) from cf_internal.default_event_kinds);

update main.settings set value = 0 where name = 'purchases';

-- With the variable deletes_events, also deletes the stored events and the tables derived from them.
delete from main.events where getvariable('deletes_events');
delete from cf_internal.posted_ratings where getvariable('deletes_events');
delete from cf_internal.stored_event_sums where getvariable('deletes_events');
delete from cf_internal.loaded_files where getvariable('deletes_events');
delete from cf_internal.visitors where getvariable('deletes_events');
delete from cf_internal.joined_skus where getvariable('deletes_events');
