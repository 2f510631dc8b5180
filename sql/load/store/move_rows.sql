-- Applies cf_moved_users and cf_moved_movies to the stored rows. If two pairs merge, the latest wins.
update main.events as events set user_id = moved.user_id from cf_moved_users as moved where events.user_id = moved.old_id;
update main.events as events
set movie_id = moved.movie_id, sku = coalesce(sku, old_id) from cf_moved_movies as moved where events.movie_id = moved.old_id;
update cf_internal.posted_ratings as posted set user_id = moved.user_id from cf_moved_users as moved where posted.user_id = moved.old_id;
update main.served as served set user_id = moved.user_id from cf_moved_users as moved where served.user_id = moved.old_id;

create or replace temp table cf_moved_ratings as
select ratings.* replace (
    coalesce(users.user_id, ratings.user_id) as user_id, coalesce(movies.movie_id, ratings.movie_id) as movie_id
)
from main.ratings
left join cf_moved_users as users on ratings.user_id = users.old_id
left join cf_moved_movies as movies on ratings.movie_id = movies.old_id
where coalesce(users.old_id, movies.old_id) is not null;

delete from main.ratings
where user_id in (select old_id from cf_moved_users) or movie_id in (select old_id from cf_moved_movies);

insert into main.ratings by name
from cf_moved_ratings
qualify row_number() over (partition by user_id, movie_id order by cf_precedence(rating, rated_at, 0) desc) = 1
on conflict (user_id, movie_id) do update set rating = excluded.rating, rated_at = excluded.rated_at
where cf_precedence(excluded.rating, excluded.rated_at, 0) > cf_precedence(ratings.rating, ratings.rated_at, 0);

delete from main.movie_attributes where movie_id in (select old_id from cf_moved_movies);
delete from main.movies where movie_id in (select old_id from cf_moved_movies);
delete from cf_internal.unlisted_movies where movie_id in (select old_id from cf_moved_movies);
update main.rules as rules set movie_id = moved.movie_id from cf_moved_movies as moved where rules.movie_id = moved.old_id;
