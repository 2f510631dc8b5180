-- Views of the stored data with which appended rows are compared.
create or replace temp view cf_stored_events as select rowid as row_key, * from main.events;
create or replace temp view cf_stored_movies as select movie_id, title from cf_internal.all_movies;
create or replace temp view cf_stored_visitors as from cf_internal.visitors;
create or replace temp view cf_stored_joined_skus as from cf_internal.joined_skus;
create or replace temp view cf_stored_files as from cf_internal.loaded_files;

-- cf_stored_events with the ids that the events will have after store/move_rows.sql.
create or replace temp macro cf_moved_events() as table
select events.rowid as row_key, events.* replace (
    coalesce(users.user_id, events.user_id) as user_id, coalesce(movies.movie_id, events.movie_id) as movie_id
)
from main.events as events
left join cf_moved_users as users on events.user_id = users.old_id
left join cf_moved_movies as movies on events.movie_id = movies.old_id;
