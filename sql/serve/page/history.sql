-- 40 of the movies of the user $user, latest first and after the first $skipped, each with the kind of its latest event.
with latest_events as (
    select movie_id, max_by(if(quantity < 0, 'return', kind), (happened_at, quantity < 0)) as kind, max(happened_at) as happened_at
    from cf_internal.all_events
    where user_id = $user and kind in (select kind from cf_internal.event_kinds where event_weight <> 0 or meaning = 'return')
    group by movie_id
)

select
    movie_id, coalesce(title, movie_id) as title, year, rating, kind, greatest(rated_at, happened_at) as last_time,
    count(*) over () as total_count
from (from cf_internal.all_ratings where user_id = $user)
full join latest_events using (movie_id)
left join cf_internal.all_movies using (movie_id)
order by last_time desc, rating desc, movie_id
limit 40 offset $skipped
