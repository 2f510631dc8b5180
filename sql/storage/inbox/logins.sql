-- Stores the logins in cf_entries. The server has reposted each visitor's events as the user's, so the visitor's rows are deleted. The
-- visitor's served lists move to the user, and leave the experiment if the user has another variant. `deals`, a key of stored entries, is
-- true if the user inherits the visitor's variant.
create or replace temp table cf_logins as
select unnest(from_json(body, '{"user_id": "varchar", "visitor": "varchar", "deals": "boolean", "posted_at": "bigint"}')) from cf_entries;

delete from cf_logins where user_id in (from cf_internal.forgotten_users_in('cf_logins'));

insert into cf_internal.assignment_visitors
select user_id, min_by(visitor, posted_at) from cf_logins anti join cf_internal.assignment_visitors using (user_id) where deals group by user_id;

update main.served as served
set user_id = login.user_id, variant = case when served.variant = main.variant_of(login.user_id) or deals then served.variant end
from (select visitor, min_by(user_id, posted_at) as user_id, bool_or(deals) as deals, max(posted_at) as posted_at from cf_logins group by visitor) as login
where served.user_id = login.visitor and epoch_us(served.served_at) <= login.posted_at;

delete from main.events as events using cf_logins as login
where events.user_id = login.visitor and coalesce(epoch_us(events.posted_at), 0) <= login.posted_at;

delete from cf_internal.posted_ratings as ratings using cf_logins as login
where ratings.user_id = login.visitor and epoch_us(ratings.posted_at) <= login.posted_at;

delete from main.ratings as ratings using cf_logins as login
where ratings.user_id = login.visitor
    and (ratings.user_id, ratings.movie_id) not in (select (user_id, movie_id) from main.events where user_id in (select visitor from cf_logins));

delete from cf_internal.stored_event_sums as stored_event_sums using cf_logins as login
where stored_event_sums.user_id = login.visitor
    and (stored_event_sums.user_id, stored_event_sums.movie_id) not in (select (user_id, movie_id) from main.events where user_id in (select visitor from cf_logins));
