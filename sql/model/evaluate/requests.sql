-- The training rows of the first `max_users` in cf_test_users, with user_index as list_key.
create or replace temp table cf_test_histories as
select test_users.user_index::integer as list_key, interactions.*
from (from cf_internal.pairs union all by name from cf_visible_lines) as interactions
inner join cf_test_users as test_users using (user_id)
where test_users.user_index <= getvariable('max_users')
order by user_id;

create or replace temp table cf_lists (user_id varchar, movie_id varchar, rank bigint);

-- The input step of similar and basket for a range of held-out orders: all visible lines for basket, and one for similar.
create or replace temp view cf_order_requests as
select list_key, list(movie_id) as source_ids, []::varchar[] as denied
from cf_test_histories
where
    list_key between getvariable('first_key') and getvariable('last_key')
    and (getvariable('query_name') = 'basket' or (user_id, movie_id) in (select (user_id, movie_id) from cf_order_lines where is_seed))
group by list_key;

-- The input step of recommend for a range of users.
create or replace temp view cf_user_requests as
select
    list_key, user_id, movie_id, unnest(case when is_only_viewed then ['stored'] else ['stored', 'bought'] end) as role, rating, rated_at,
    event_weight, null::double as times
from cf_test_histories
where user_id between getvariable('first_user') and getvariable('last_user');
