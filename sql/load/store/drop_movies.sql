-- Deletes the stored movies that a replacement invalidates. With the variable drops_all, that is all movie data.
delete from main.movies where getvariable('drops_all');
delete from main.movie_attributes where getvariable('drops_all');
delete from cf_internal.unlisted_movies where getvariable('drops_all');
delete from cf_internal.product_ids where getvariable('drops_all');
delete from cf_internal.posted_fields where getvariable('drops_all');
delete from cf_internal.loaded_fields where getvariable('drops_all');

-- A movie that has a different title in the new ratings file is another item with the same id.
delete from main.movies
using cf_rated_movies
where
    movies.movie_id = cf_rated_movies.movie_id
    and cf_rated_movies.title is not null
    and cf_internal.title_key(cf_internal.display_title(cf_rated_movies.title)) <> cf_internal.title_key(movies.title);
