-- One row per pair with a pending event, as cf_internal.pairs_with_pending returns it. All guests have the key ''.
create or replace table main.pairs (
    user_key varchar, user_id varchar, movie_id varchar, has_ratings_row boolean, rating double, rated_at timestamp, lines bigint,
    event_weight double, is_bought boolean,
    events struct(
        happened_at timestamp, kind varchar, quantity double, order_id varchar, returned double, event_id varchar, list_id varchar,
        posted_at timestamp, value double, currency varchar
    )[],
    impressions double,
    primary key (user_key, movie_id)
);
