-- Assigns each row of cf_cleaned that has a visitor id and no user to the only user that the visitor has logged in as, in this
-- load or in cf_stored_visitors. With no login or several, the visitor is a separate user. Returns the number of linked visitors.
-- Fills cf_visitors with the logins to store, and cf_moved_users with the stored visitors that are now linked to a user.
create or replace temp table cf_visitor_rows as
select
    other_ids as visitor_id,
    if(cf_is_placeholder(user_id), null, user_id) as user_id
from cf_cleaned
where not cf_is_blank(other_ids)
group by all;

insert into cf_visitors select md5(visitor_id), user_id from cf_visitor_rows where user_id is not null;

-- A visitor whose id is a number gets a prefix, since a user could have the same number.
create or replace temp table cf_visitor_users as
select
    visitor_id,
    if(regexp_full_match(visitor_id, '\d{1,12}'), 'visitor:' || visitor_id, visitor_id) as anonymous_id,
    if(min(logins.user_id) = max(logins.user_id), min(logins.user_id), anonymous_id) as user_id,
    bool_or(cf_visitor_rows.user_id is null) as was_anonymous
from cf_visitor_rows
left join (from cf_visitors union from cf_stored_visitors) as logins on md5(visitor_id) = logins.digest
group by visitor_id;

update cf_cleaned
set user_id = owner.user_id
from cf_visitor_users as owner
where cf_cleaned.other_ids = owner.visitor_id and cf_is_placeholder(cf_cleaned.user_id);

insert into cf_moved_users
select anonymous_id, user_id from cf_visitor_users where anonymous_id <> user_id and anonymous_id in (select user_id from cf_stored_events);

select count(*) from cf_visitor_users
where anonymous_id <> user_id and (was_anonymous or anonymous_id in (select old_id from cf_moved_users));
