-- Creates cf_new_events, the lines of cf_lines that are not in cf_stored_events, and cf_superseded_events, the stored lines
-- that they invalidate. views/events/lines.sql has the rules. Only stored events with the same orders, ids or time range are
-- compared, so the cost is proportional to the new data. The variable has_sessions means that order_id is a session id.
set variable new_range = (
    select {
        'first_time': min(happened_at), 'last_time': max(happened_at), 'has_undated': count(*) > count(happened_at),
        'has_ids': count(event_id) > 0
    }
    from cf_lines
);

create or replace temp table cf_candidate_lines as
select
    -1 as file, row_key as line, user_id, movie_id, happened_at, kind, default_kinds.meaning, quantity, order_id, event_id, list_id, posted_at,
    sku, value, currency, false as is_already_loaded
from cf_stored_events
left join cf_default_event_kinds as default_kinds on kind = default_kinds.name
where
    happened_at between getvariable('new_range').first_time and getvariable('new_range').last_time
    or (getvariable('new_range').has_undated and happened_at is null)
    or order_id in (select order_id from cf_lines)
    or (getvariable('new_range').has_ids and event_id in (select event_id from cf_lines))
union all by name
select cf_lines.*, coalesce(line <= last_loaded_line, false) as is_already_loaded from cf_lines left join cf_files using (file);

-- Only lines that could duplicate one in another file are compared. All other lines are valid.
create or replace temp table cf_checked_lines as
with with_ids as (
    from cf_candidate_lines where event_id is not null
),

keyed as materialized (
    select *, hash(user_id, movie_id, order_id, if(order_id is null, happened_at, null)) as duplicate_key
    from (from cf_without_repeated_ids('with_ids') union all select *, false from cf_candidate_lines where event_id is null)
),

shared_keys as materialized (
    select duplicate_key from keyed group by duplicate_key having min(file) < max(file)
),

possible_duplicates as (
    from keyed semi join shared_keys using (duplicate_key)
)

from cf_deduplicated_lines('possible_duplicates', getvariable('has_sessions'))
union all by name
select *, true as is_valid from keyed anti join shared_keys using (duplicate_key) where file >= 0;

-- If an order is exported again with another customer id, the latest export wins, and the other lines are dropped.
create or replace temp table cf_reassigned as
select file, line, user_id, movie_id
from (
    select *, max(if(is_already_loaded, -2, file)) over (partition by order_id, happened_at, movie_id, user_id) as file_version
    from cf_candidate_lines
    semi join (
        select order_id, happened_at from cf_candidate_lines where meaning = 'purchase' group by all having min(user_id) < max(user_id)
    ) using (order_id, happened_at)
    where meaning = 'purchase' and quantity >= 0 and user_id is not null and not getvariable('has_sessions')
)
qualify file_version < max(file_version) over (partition by order_id, happened_at, movie_id);

create or replace temp table cf_new_events as
select user_id, movie_id, happened_at, kind, quantity, order_id, event_id, list_id, posted_at, sku, value, currency, 0::double as returned
from cf_checked_lines
anti join cf_reassigned using (file, line)
where is_valid and file >= 0;

create or replace temp table cf_superseded_events as
select line as row_key, user_id, movie_id from cf_checked_lines where file < 0 and not is_valid
union
select line, user_id, movie_id from cf_reassigned where file < 0;

drop table cf_checked_lines;

-- A stored guest line is superseded once an export identifies its customer.
insert into cf_superseded_events
select stored.line, stored.user_id, stored.movie_id
from (from cf_candidate_lines where user_id is null and file < 0) as stored
semi join cf_new_events as new_event
    on stored.order_id = new_event.order_id and stored.movie_id = new_event.movie_id and stored.kind = new_event.kind
    and stored.happened_at = new_event.happened_at and new_event.user_id is not null
where stored.line not in (select row_key from cf_superseded_events);

drop table cf_candidate_lines;
