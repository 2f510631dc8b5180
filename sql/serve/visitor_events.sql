-- The events and ratings of the visitor in the variable `visitor`, as bodies for the inbox. Each has an id, so that a repeat is deduplicated.
select to_json(struct_update(event_row, event_id := coalesce(event_id, md5(event_row::varchar))))
from (
    select movie_id, happened_at, kind, quantity, order_id, event_id, list_id, value, currency
    from main.events
    where user_id = getvariable('visitor')
    union all by name
    select movie_id, rated_at as happened_at, rating from main.ratings where user_id = getvariable('visitor') and rating is not null
) as event_row
order by happened_at;
