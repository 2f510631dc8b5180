-- Copies the item catalog and the settings to the current, in-memory database, where a reader applies posted changes. The variable
-- `cf_file` names the file's database.
create table main.movies as
select movie_id, title, year, genres, imdb_id from query_table(getvariable('cf_file') || '.main.movies');

create table main.movie_attributes as from query_table(getvariable('cf_file') || '.main.movie_attributes');
create table main.settings as from query_table(getvariable('cf_file') || '.main.settings');

-- The movies whose attributes have been changed.
create table main.changed_movies (movie_id varchar);
