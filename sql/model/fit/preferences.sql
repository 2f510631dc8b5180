-- One row per user and movie, by key. position is the 0-based index in the history in time order, with undated rows first. Ties
-- are shuffled, because adjacent ids often belong to related movies.
-- strength is the preference times the square root of the user's pair weight.
create or replace temp table cf_preferences as
select
    users.user_key,
    movies.movie_key,
    users.history_length,
    (row_number() over (
        partition by users.user_key
        order by source.rated_at nulls first, (users.id_hash + 1) * (movies.id_hash + 2) % 2147483629, movies.movie_key
    ) - 1)::integer as position,
    coalesce(epoch(source.rated_at), -1e18) as event_time,
    source.rating,
    round(getvariable('preference_steps') * source.preference * case
        when getvariable('is_ordered')
            then pow(least(users.history_length, cf_setting('model_window')), -getvariable('dated_history_power') / 2)
        else pow(least(users.history_length, getvariable('max_segment_length')), -getvariable('undated_history_power') / 2)
    end) / getvariable('preference_steps') as strength
from cf_source as source
inner join cf_users as users on source.user_id = users.user_id
inner join cf_movies as movies on source.movie_id = movies.movie_id;
