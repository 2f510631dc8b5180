-- The stored ids of forgotten users that still have rows in this file.
with all_users as (
    select user_id from main.ratings
    union select user_id from main.events
    union select user_id from cf_internal.posted_ratings
    union select user_id from main.served
    union select user_id from main.rejected_rows
    union select user_id from cf_internal.visitors
    union select user_id from cf_other_users
)

from cf_internal.forgotten_users_in('all_users');
