-- Creates cf_observations, the rows to split: each event, and each row of ratings that is not just an aggregate of events. Events
-- of a pair that was deleted from ratings are excluded.
-- session_start is the start of the row's order or session, or else its own time. A split never separates rows with the same user
-- and session_start.
create or replace temp table cf_observations as
with event_pairs as (
    select distinct user_id, movie_id from cf_internal.effective_events
),

deleted_pairs as (
    from event_pairs anti join cf_internal.all_ratings using (user_id, movie_id) where user_id is not null
),

interactions as (
    select user_id, movie_id, rating, rated_at as event_time, true as is_positive
    from cf_internal.all_ratings as ratings
    where
        rating is not null
        or not exists (from event_pairs where event_pairs.user_id = ratings.user_id and event_pairs.movie_id = ratings.movie_id)
    union all by name
    select
        events.* exclude (happened_at, returned),
        events.happened_at as event_time,
        events.quantity > events.returned and coalesce(kinds.event_weight, 0) > 0 as is_positive
    from main.events as events
    left join cf_internal.event_kinds as kinds on events.kind = kinds.kind
    anti join deleted_pairs on events.user_id = deleted_pairs.user_id and events.movie_id = deleted_pairs.movie_id
),

-- A return keeps its own time, or training would know of it too early.
with_order_start as (
    select *, if(
        order_id is null or quantity < 0,
        event_time,
        min(if(quantity < 0, null, event_time)) over (partition by user_id, order_id)
    ) as order_start
    from interactions
)

select
    * exclude (order_start),
    if(user_id is null or event_time is null, order_start, min(order_start) over (partition by user_id, event_time)) as session_start
from with_order_start;

-- Copies for the folds, which cannot read the source database's tables.
create or replace temp table cf_source_movies as select movie_id, title, year, genres, imdb_id from main.movies;
-- An item that is not for sale today may have been on sale when the held-out rows were made.
create or replace temp table cf_source_attributes as
from cf_internal.all_attributes anti join cf_internal.not_for_sale using (movie_id, name, value);

create or replace temp table cf_source_settings as select name, value, description from main.settings;
create or replace temp table cf_kinds as select kind, event_weight as weight from cf_internal.event_kinds;
create or replace temp table cf_tuned as from cf_internal.tuned_settings;

-- The settings that would leak test data: tune stored their current values, and saw a held-out row of the table `split_rows`.
create or replace temp macro cf_leaked_settings(split_rows) as table
select name as setting_name, previous_value
from cf_tuned
semi join cf_source_settings using (name, value)
where exists (from query_table(split_rows) where subset <> 'train' and (event_time > cf_tuned.data_cutoff) is not true);
