-- Deletes the users in the list `users` from every table, and returns the deleted row counts. Run it after rejected_rows.sql.
create or replace temp macro cf_is_user(id) as
id in getvariable('users')::varchar[];

create or replace temp table cf_removed as
select 'ratings' as name, count(*) as removed from main.ratings where cf_is_user(user_id)
union all
select 'events', count(*) from main.events where cf_is_user(user_id)
union all
select 'served', count(*) from main.served where cf_is_user(user_id) having count(*) > 0
union all
select 'rejected_rows', count(*) from cf_user_rejected_rows;

create or replace temp table cf_orphaned_movies as
select movie_id
from (select user_id, movie_id from main.ratings union all select user_id, movie_id from main.events)
group by movie_id
having bool_and(cf_is_user(user_id) is true);

delete from main.ratings where cf_is_user(user_id);
delete from main.events where cf_is_user(user_id);
delete from cf_internal.stored_event_sums where cf_is_user(user_id);
delete from cf_internal.posted_ratings where cf_is_user(user_id);
delete from main.served where cf_is_user(user_id);
delete from cf_internal.impression_counts where cf_is_user(user_id);
delete from cf_internal.visitors where cf_is_user(user_id);
delete from cf_internal.assignment_visitors where cf_is_user(user_id);
delete from main.rejected_rows where (file, line, content) in (select (file, line, content) from cf_user_rejected_rows);

-- Remove movies that only these users had from the model, and from the catalog unless a movies file listed them.
delete from cf_internal.model_movies where movie_id in (from cf_orphaned_movies);
delete from cf_internal.model_weights where movie_id in (from cf_orphaned_movies) or neighbor_id in (from cf_orphaned_movies);
delete from cf_internal.model_residuals where movie_id in (from cf_orphaned_movies) or neighbor_id in (from cf_orphaned_movies);

delete from main.movie_attributes
where name = 'unlisted' and movie_id in (from cf_orphaned_movies) and movie_id in (from cf_internal.unlisted_movies);

delete from main.movies
where movie_id in (from cf_orphaned_movies) and (movie_id in (from cf_internal.unlisted_movies) or title = movie_id)
    and movie_id not in (select movie_id from main.movie_attributes);

delete from cf_internal.unlisted_movies where movie_id in (from cf_orphaned_movies);
delete from cf_internal.joined_skus where movie_id in (from cf_orphaned_movies);

-- A killed load may have left this table.
drop table if exists main.cf_loading;

from cf_removed;
