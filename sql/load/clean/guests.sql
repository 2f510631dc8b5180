-- Sets the user ids that guests share to NULL in cf_cleaned, and returns them. They are the variable guest_ids if it is not NULL,
-- and otherwise words such as "guest". 0 and -1 also mean a guest if the variable has_orders is true, if the id has three times
-- the lines of any other, or if stored guest events show that an earlier load treated it so.
create or replace temp table cf_guest_ids as
with users as (
    select user_id, count(*) as line_count, user_id in ('0', '-1') as is_placeholder_number from cf_cleaned group by user_id
)

select user_id
from users
where case
    when getvariable('guest_ids') is not null then list_contains(getvariable('guest_ids')::varchar[], user_id)
    when is_placeholder_number then user_id not in (select user_id from cf_stored_events where user_id in ('0', '-1')) and (
        getvariable('has_orders')
        or line_count >= (select greatest(3 * max(line_count), 10) from users where not is_placeholder_number and user_id is not null)
        or exists (from cf_stored_events where user_id is null)
    )
    else cf_is_guest(user_id)
end;

update cf_cleaned set user_id = null where user_id in (from cf_guest_ids);

from cf_guest_ids order by user_id;
