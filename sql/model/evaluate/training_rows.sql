-- The training part, in the shapes that load/pairs/returns.sql and load/pairs/logged_pairs.sql read.
create or replace temp table cf_new_events as
select user_id, movie_id, event_time as happened_at, kind, quantity, order_id, 0::double as returned
from cf_split_rows
where subset = 'train' and kind is not null;

create or replace temp view cf_stored_events as
select -1 as row_key, * from cf_new_events limit 0;

create or replace temp view cf_rating_rows as
select user_id, movie_id, rating, event_time as rated_at, 0 as line from cf_split_rows where subset = 'train' and kind is null;

create or replace temp view cf_superseded_events as
select row_key, user_id, movie_id from cf_stored_events;
