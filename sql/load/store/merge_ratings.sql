-- Merges cf_incoming into the stored ratings, and returns the number of pairs that were already stored.
-- An incoming row with no time is compared as if it had the stored row's time.
create or replace temp table cf_conflicts as
select
    stored.user_id,
    stored.movie_id,
    cf_precedence(stored.rating, stored.rated_at, 1)
    > cf_precedence(incoming.rating, coalesce(incoming.rated_at, stored.rated_at), 2) as stored_wins
from cf_incoming as incoming
inner join main.ratings as stored on incoming.user_id = stored.user_id and incoming.movie_id = stored.movie_id;

insert into main.ratings (user_id, movie_id, rating, rated_at)
select incoming.user_id, incoming.movie_id, incoming.rating, incoming.rated_at
from cf_incoming as incoming
anti join cf_conflicts on incoming.user_id = cf_conflicts.user_id
    and incoming.movie_id = cf_conflicts.movie_id
    and cf_conflicts.stored_wins
order by incoming.user_id, incoming.movie_id
on conflict (user_id, movie_id) do update set rating = excluded.rating, rated_at = excluded.rated_at;

select count(*) from cf_conflicts;
