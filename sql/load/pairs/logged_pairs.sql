-- Creates cf_incoming for an event log: one row per user and movie that has a rating in cf_rating_rows, or a new event
-- that has a nonzero weight and was not returned. A pair with no rating gets the time of its latest such event.
create or replace temp table cf_event_pairs as
with event_pairs as (
    select user_id, movie_id, null::double as rating, max(happened_at) as rated_at, 0 as line
    from cf_new_events
    where user_id is not null and quantity > returned and kind in (select kind from cf_kinds where weight <> 0)
    group by user_id, movie_id
),

latest_ratings as (
    from cf_rating_rows
    qualify row_number() over (partition by user_id, movie_id order by cf_precedence(rating, rated_at, line) desc) = 1
)

select user_id, movie_id, rating, rated_at from latest_ratings
union all
select user_id, movie_id, rating, rated_at from event_pairs anti join latest_ratings using (user_id, movie_id);

create or replace temp view cf_incoming as from cf_event_pairs;

-- One row: the number of new events in each of four disjoint categories.
create or replace temp macro cf_event_counts() as table
select
    count(*) filter (quantity > 0 and weight <> 0 and user_id is not null) as by_users,
    count(*) filter (quantity < 0) as returns,
    count(*) filter (quantity > 0 and weight <> 0 and user_id is null) as by_guests,
    count(*) filter (quantity = 0 or (quantity > 0 and weight = 0)) as zero_weight
from cf_new_events
inner join cf_kinds using (kind);
