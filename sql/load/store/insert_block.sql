-- Copies the users from the variable first_user to last_user from cf_incoming into the staging table for ratings.
-- With this sort order, a filter on one user reads one contiguous range of the table.
insert into main.cf_loading by name
select user_id, movie_id, rating, rated_at
from cf_incoming
where user_id between getvariable('first_user') and getvariable('last_user')
order by user_id, movie_id;
