-- The training data: one row per user and movie. A guest order is treated as a user whose id is prefixed with chr(31).
create or replace temp view cf_source as
select user_id, movie_id, rating, rated_at, preference, false as is_guest from cf_internal.preferences
union all
select chr(31) || order_id, movie_id, null, happened_at, cf_internal.preference(null::double, event_weight, getvariable('scale')['curve']), true
from cf_internal.guest_lines
where order_id is not null;
