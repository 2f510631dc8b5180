-- The sample with a numeric event_time. Rows from cutoff_time on are held out. Without timestamps, a random 10% of the pairs has
-- event_time 1, and the rest 0.
create or replace temp table cf_calibration_rows as
select
    * exclude (rated_at),
    case
        when getvariable('is_dated') then coalesce(epoch(rated_at), -1e12)
        else (cf_stable_hash(user_id || chr(31) || movie_id) % 10 = 0)::integer
    end as event_time
from cf_sample;

set variable cutoff_time = if(
    getvariable('is_dated'), (select quantile_disc(event_time, 0.9) from cf_calibration_rows where event_time > -1e12), 1
);

-- Aggregates over the rows of one user and movie.
create or replace temp macro cf_pair_preference(rating, event_weight) as
cf_internal.preference(max(rating), sum(event_weight), getvariable('scale')['curve']);

create or replace temp macro cf_is_liked(rating, event_weight) as
coalesce(max(rating) >= getvariable('scale')['liked'], sum(event_weight) > 0, getvariable('scale')['is_implicit']);

-- The training part, as input to the scripts in model/fit.
create or replace temp table cf_calibration_pairs as
select
    user_id,
    movie_id,
    null::double as rating,
    if(getvariable('is_dated') and max(event_time) > -1e12, make_timestamp((1e6 * max(event_time))::bigint), null) as rated_at,
    cf_pair_preference(cf_calibration_rows.rating, event_weight) as preference,
    starts_with(user_id, chr(31)) as is_guest,
    cf_is_liked(cf_calibration_rows.rating, event_weight) as is_liked
from cf_calibration_rows
where event_time < getvariable('cutoff_time')
group by user_id, movie_id;

create or replace temp view cf_source as from cf_calibration_pairs;

create or replace temp table cf_movies as
select
    (row_number() over (order by count(*) desc, movie_id) - 1)::integer as movie_key,
    movie_id,
    cf_stable_hash(movie_id) as id_hash,
    count(*) as preference_count
from cf_calibration_pairs
group by movie_id;

set variable preference_count = (select count(*) from cf_calibration_pairs);
set variable has_residuals = false;
