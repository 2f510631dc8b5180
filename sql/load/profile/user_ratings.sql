-- Creates cf_incoming for the variable `user`, from the maps `ratings` and `times`.
-- A rating with no time gets the current time.
create or replace temp table cf_rating_user as select user_id from cf_internal.resolve_users([getvariable('user')]);

select cf_internal.raise_error(
    'forgotten_user', format('The user "{}" was forgotten.', getvariable('user')), 'user', getvariable('user'),
    format('To store their ratings again, run: cfduck forget {} --undo', getvariable('user'))
)
from cf_internal.forgotten_users_in('cf_rating_user');

create or replace temp table cf_incoming as
select
    (from cf_rating_user) as user_id,
    movie_id,
    rating,
    coalesce(
        cast(getvariable('times') as map(varchar, timestamp))['id:' || movie_id], timezone('UTC', now())
    ) as rated_at
from cf_internal.profile_ratings(getvariable('ratings'))
where movie_id is not null;
