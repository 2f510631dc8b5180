-- Updates ratings and cf_internal.stored_event_sums for the pairs in cf_new_events, cf_superseded_events and cf_incoming, after their
-- events are stored. An incoming row with no time gets the stored row's time.
create or replace temp table cf_changed_pairs as
with affected_pairs as materialized (
    select user_id, movie_id from cf_new_events
    union
    select user_id, movie_id from cf_superseded_events
    union
    select user_id, movie_id from cf_incoming
),

stored_ratings as materialized (
    select user_id, movie_id, rating, rated_at from main.ratings semi join affected_pairs using (user_id, movie_id)
),

pair_lines as (
    select -1 as file, true as is_valid, user_id, movie_id, happened_at, kind, quantity, returned
    from main.events as events
    semi join affected_pairs on events.user_id is not distinct from affected_pairs.user_id and events.movie_id = affected_pairs.movie_id
    union all by name
    select user_id, movie_id, '' as kind, false as is_valid from cf_superseded_events
    union all by name
    select -1 as file, user_id, movie_id, rating, rated_at as happened_at from stored_ratings
    union all by name
    select 0 as file, 0 as line, user_id, movie_id, incoming.rating, coalesce(incoming.rated_at, stored_ratings.rated_at) as happened_at
    from cf_incoming as incoming
    left join stored_ratings using (user_id, movie_id)
)

from cf_internal.aggregated_pairs('pair_lines');

delete from main.ratings using cf_changed_pairs as pair
where ratings.user_id = pair.user_id and ratings.movie_id = pair.movie_id and not pair.has_ratings_row;

insert into main.ratings (user_id, movie_id, rating, rated_at)
select user_id, movie_id, rating, rated_at from cf_changed_pairs where has_ratings_row order by user_id, movie_id
on conflict (user_id, movie_id) do update set rating = excluded.rating, rated_at = excluded.rated_at;

delete from cf_internal.stored_event_sums using cf_changed_pairs as pair
where stored_event_sums.user_id is not distinct from pair.user_id and stored_event_sums.movie_id = pair.movie_id;

insert into cf_internal.stored_event_sums
select user_id, movie_id, lines, event_weight, is_bought from cf_changed_pairs where lines > 0 order by user_id;
