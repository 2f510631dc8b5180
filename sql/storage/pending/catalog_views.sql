-- Shadows the file's tables with the copies that copy_catalog.sql made in the database `cf_live`. DuckDB resolves a name among a
-- connection's temporary views first, even inside a stored view, so all stored code then reads the copies.
create or replace temp view main.movies as from query_table(getvariable('cf_live') || '.main.movies');
create or replace temp view main.movie_attributes as from query_table(getvariable('cf_live') || '.main.movie_attributes');
create or replace temp view main.settings as from query_table(getvariable('cf_live') || '.main.settings');
