-- Inserts each movie of cf_rated_movies that is not in movies, and sets the title of each whose title was only its id.
-- Returns the number of rows inserted.
update main.movies
set title = rated.title
from cf_movie_metadata('cf_rated_movies') as rated
where
    movies.movie_id = rated.movie_id and movies.title = movies.movie_id and rated.title <> rated.movie_id
    and movies.movie_id not in (select movie_id from cf_internal.product_ids);

insert into cf_internal.unlisted_movies
select movie_id from cf_rated_movies anti join main.movies using (movie_id);

insert into main.movie_attributes (movie_id, name, value)
from (select movie_id from cf_rated_movies anti join main.movies using (movie_id)), cf_internal.unlisted_attribute
where movie_id not in (select movie_id from main.movie_attributes where name = 'unlisted');

insert into main.movies (movie_id, title, year, genres, imdb_id)
from cf_movie_metadata('cf_rated_movies')
anti join main.movies using (movie_id);
