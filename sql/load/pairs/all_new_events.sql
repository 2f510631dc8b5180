-- A fast path of new_events.sql for a single file with no event ids, when no events are stored.
create or replace temp table cf_new_events as
select * exclude (file, line, meaning), 0::double as returned from cf_lines;

create or replace temp view cf_superseded_events as
select row_key, user_id, movie_id from cf_stored_events limit 0;
