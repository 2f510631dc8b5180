-- Creates cf_unchanged_movies, the rows of cf_old_movies whose ids still refer to the same items, and restores their IMDb ids.
-- Those are the rows whose title is unchanged or was only the id; or all rows, if half of the titles are unchanged.
create or replace temp table cf_unchanged_movies as
with movie_comparisons as (
    select
        old.*,
        if(
            old.title <> old.movie_id and new.title <> new.movie_id,
            cf_internal.title_key(cf_internal.main_title(old.title)) = cf_internal.title_key(cf_internal.main_title(new.title)),
            null
        ) as cf_has_same_title,
        new.title = new.movie_id and old.title <> old.movie_id as cf_has_lost_title
    from cf_old_movies as old
    inner join main.movies as new using (movie_id)
)

from movie_comparisons
qualify coalesce(cf_has_same_title, not cf_has_lost_title, true) or avg(cf_has_same_title::integer) over () >= 0.5;

update main.movies
set imdb_id = old.imdb_id
from cf_unchanged_movies as old
where movies.movie_id = old.movie_id and movies.imdb_id is null and old.imdb_id is not null;
