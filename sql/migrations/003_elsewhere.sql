-- One row in a file whose model was fitted on Spark, and none in any other: what the code needs to know
-- of the ratings that stayed there. rated and rating_sum are over the rows that have a rating.
create table cf_internal.elsewhere (
    ratings bigint,
    rated bigint,
    rating_sum decimal(38, 9),
    low double,
    high double,
    latest timestamp
);
