-- Creates cf_net_events: every stored or new event, with its returned quantity, of each pair that is in cf_superseded_events
-- or has both a new event and a return. Guests' events are grouped by order. Also updates cf_new_events.returned.
create or replace temp table cf_net_events as
with all_events as (
    select rowid as row_key, true as is_new, * from cf_new_events
    union all by name
    select false as is_new, * from cf_stored_events where row_key not in (select row_key from cf_superseded_events where row_key >= 0)
),

affected_pairs as (
    select user_id, movie_id
    from all_events as returned
    semi join cf_new_events as new_event
        on returned.user_id is not distinct from new_event.user_id and returned.movie_id = new_event.movie_id
    where returned.quantity < 0
    union
    select user_id, movie_id from cf_superseded_events
),

lines as (
    select all_events.*, is_new::integer as file, default_kinds.meaning
    from all_events
    semi join affected_pairs as pair
        on all_events.user_id is not distinct from pair.user_id and all_events.movie_id = pair.movie_id
    left join cf_default_event_kinds as default_kinds on all_events.kind = default_kinds.name
)

from cf_with_returns('lines');

update cf_new_events
set returned = cf_net_events.returned
from cf_net_events
where cf_net_events.is_new and cf_new_events.rowid = cf_net_events.row_key and cf_net_events.returned > 0;
