-- After the ratings are replaced, deletes the placeholder rows of movies that no longer have ratings, events or metadata.
delete from main.movies
where
    movie_id not in (select movie_id from main.ratings)
    and movie_id not in (select movie_id from main.events)
    and movie_id not in (select movie_id from main.movie_attributes)
    and title in (movie_id, cf_internal.display_title(movie_id)) and genres = [] and imdb_id is null;
