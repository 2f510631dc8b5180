-- Fills the current database, a fold, with the training rows and the source database's movies and settings.
create or replace table main.ratings as
select user_id, movie_id, rating, rated_at from cf_incoming order by user_id;

create or replace table main.events as from cf_new_events order by user_id;

create or replace table main.movies as from cf_source_movies;

create or replace table main.movie_attributes as from cf_source_attributes;

create or replace table main.settings as from cf_source_settings;

create or replace table cf_internal.stored_event_sums as from cf_internal.event_sums order by user_id;
