-- Picks up rows that were written to `events` by SQL instead of by a load. It creates the inputs of load/pairs/returns.sql,
-- load/store/events.sql and load/store/pairs.sql, as if a load had changed those pairs.
create or replace temp table cf_kinds as
select spelling, cf_internal.normalize_kind(spelling) as kind, usual.meaning, coalesce(settings.value::double, usual.weight) as weight,
    true as is_in_log
from (select distinct kind as spelling from main.events)
left join cf_internal.default_event_kinds as usual on cf_internal.normalize_kind(spelling) = usual.name
left join main.settings on 'weight_' || cf_internal.normalize_kind(spelling) = settings.name;

set variable is_unknown = (select max(cf_internal.raise_error(
    'missing_weight', format('The table events has the kind "{}", which has no weight.', kind), value := kind,
    hint := format('Set one with: insert into settings (name, value) values (''weight_{}'', 1)', kind)
))
from cf_kinds
where weight is null and kind not in (select name[8:] from main.settings));

update main.events as events
set kind = kinds.kind, quantity = if(kinds.meaning = 'return', -abs(quantity), quantity)
from cf_kinds as kinds
where events.kind = kinds.spelling and (kinds.spelling <> kinds.kind or (kinds.meaning = 'return' and quantity > 0));

insert into main.settings (name, value)
select distinct 'weight_' || kind, format('{:g}', weight)
from cf_kinds
where meaning <> 'return' and 'weight_' || kind not in (select name from main.settings);

update main.settings set value = 1
where name = 'purchases' and exists (from cf_kinds where meaning = 'purchase') and not exists (from cf_internal.stored_event_sums where is_bought);

create or replace temp table cf_superseded_events as
select -1::bigint as row_key, current_counts.user_id, current_counts.movie_id
from (select user_id, movie_id, count(*) as lines from main.events group by user_id, movie_id) as current_counts
left join cf_internal.stored_event_sums on current_counts.user_id is not distinct from stored_event_sums.user_id and current_counts.movie_id = stored_event_sums.movie_id
where current_counts.lines is distinct from stored_event_sums.lines;

create or replace temp view cf_stored_events as
select rowid as row_key, user_id, movie_id, happened_at, kind, quantity, order_id, returned from main.events;

create or replace temp table cf_new_events as select * exclude (row_key) from cf_stored_events limit 0;

create or replace temp table cf_default_event_kinds as from cf_internal.default_event_kinds;

create or replace temp macro cf_with_returns(lines) as table from cf_internal.with_returns(lines);

-- Those pairs get rows in ratings, unless their user was forgotten.
create or replace temp view cf_incoming as
select user_id, movie_id, null::double as rating, null::timestamp as rated_at
from cf_superseded_events
anti join cf_internal.forgotten_users_in('cf_superseded_events') using (user_id)
where user_id is not null;
