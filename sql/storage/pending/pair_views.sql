-- Merges the pairs of create_pairs.sql into the file's tables, by shadowing them as catalog_views.sql does.
create or replace temp view cf_live_pairs as from query_table(getvariable('cf_live') || '.main.pairs');

create or replace temp view main.ratings as
from query_table(getvariable('cf_file') || '.main.ratings') anti join cf_live_pairs using (user_id, movie_id)
union all by name
select user_id, movie_id, rating, rated_at from cf_live_pairs where has_ratings_row;

create or replace temp view main.events as
from query_table(getvariable('cf_file') || '.main.events') as stored
anti join cf_live_pairs as live on stored.user_id is not distinct from live.user_id and stored.movie_id = live.movie_id
union all by name
select user_id, movie_id, unnest(events, recursive := true) from cf_live_pairs;

-- A new event kind may change the weights of all the others, which invalidates the stored sums.
create or replace temp view cf_changed_sums as
from query_table(getvariable('cf_file') || '.cf_internal.stored_event_sums') as stored
anti join cf_live_pairs as live on stored.user_id is not distinct from live.user_id and stored.movie_id = live.movie_id
union all by name
select user_id, movie_id, lines, event_weight, is_bought from cf_live_pairs where lines > 0;

create or replace temp view stored_event_sums as
from query_table(case when getvariable('cf_event_weights_changed') then 'cf_internal.event_sums' else 'cf_changed_sums' end);

create or replace temp view impression_counts as
from query_table(getvariable('cf_file') || '.cf_internal.impression_counts') as stored
anti join cf_live_pairs as live on stored.user_id = live.user_id and stored.movie_id = live.movie_id and stored.are_impressions
union all
select user_id, movie_id, impressions, true from cf_live_pairs where impressions is not null;
