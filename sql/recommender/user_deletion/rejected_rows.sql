-- The rejected rows of the users in the list `users`. A bad row's fields may be in the wrong columns, so every field is searched for an id,
-- unless that id could also be a rating or a movie id.
create or replace temp view cf_user_rejected_rows as
select file, line, content
from main.rejected_rows
where user_id in (select unnest(getvariable('users')::varchar[])) or list_has_any(string_split(content, ', '), (
    select list(id)
    from unnest(getvariable('users')::varchar[]) as requested (id)
    where try_cast(id as double) is null and id not in (select movie_id from main.movies)
));
