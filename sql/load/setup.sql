-- A load has five stages, each with a directory here. cfduck/load/pipeline.py runs them in this order.
--
--   parse      from a file's text to cf_parsed: typed rows, with the bad ones marked
--   clean      from cf_parsed to cf_cleaned: the same rows with resolved ids, without those that are not events
--   pairs      from cf_cleaned to cf_incoming: one row per user and movie. An event log also produces cf_new_events
--   describe   from cf_cleaned and a movies file to the movie metadata in cf_rated_movies and cf_movies
--   store      writes those tables to the database in one transaction. catalog/ stores cf_movies
--
-- A script's variables are reset when it ends, so a view or macro that a later script uses must not read any.
-- The tables below hold the id mappings that a load discovers, until it stores them.

-- Each login: a digest of the visitor's id, and the user.
create or replace temp table cf_visitors (digest varchar, user_id varchar);

-- Alternative ids by which an order may refer to a product, such as the SKU of one of its sizes.
create or replace temp table cf_product_ids (other_id varchar, movie_id varchar);

-- The SKUs that were grouped into products by title alone.
create or replace temp table cf_joined_skus (sku varchar, title varchar, movie_id varchar);

-- Stored ids that were found to mean another user or product.
create or replace temp table cf_moved_users (old_id varchar, user_id varchar);
create or replace temp table cf_moved_movies (old_id varchar, movie_id varchar);

-- The option `unrated`. FileParser redefines this macro for each input, since the view cf_raw depends on it.
create or replace temp macro cf_unrated_value() as null::varchar;

-- Whether a rating is the placeholder that means "seen but not rated".
create or replace temp macro cf_is_unrated(cell) as
coalesce(
    lower(cell) = lower(cf_unrated_value())
    or try_cast(replace(cell, ',', '.') as double) = try_cast(cf_unrated_value() as double),
    false
);
