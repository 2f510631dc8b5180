-- One row: a hash that changes when a rating does. It uses only MD5 and arithmetic, so it is the same in every DuckDB
-- version. Each id is hashed once, which is much faster than once per row.
create or replace view cf_internal.fingerprint as
with users as (
    select user_id, (md5_number_lower(user_id) % 2147483647)::bigint as code from main.ratings group by user_id
),

movies as (
    select movie_id, (md5_number_lower(movie_id) % 2147483647)::bigint as code from main.ratings group by movie_id
),

row_codes as (
    select
        (users.code + 1) * (movies.code + 2) % 2147483629 + 1 as pair_code,
        coalesce(round(ratings.rating * 1e9)::bigint % 2147483587, 1234567891) as rating_code,
        coalesce(epoch_us(ratings.rated_at) % 2147483579, 1234567891) as time_code
    from main.ratings
    inner join users on ratings.user_id = users.user_id
    inner join movies on ratings.movie_id = movies.movie_id
)

select
    count(*) as ratings,
    coalesce(sum(((pair_code + rating_code) * pair_code % 2147483563 + time_code) * pair_code % 2147483549), 0)
    + (select count(*) from main.events) as fingerprint
from row_codes;

-- One row: a cheaper checksum, which detects nearly every change to the ratings.
create or replace view cf_internal.checksum as
select concat_ws(
    ' ', count(*), sum(rating::decimal(18, 9)), sum(epoch_us(rated_at)), sum(strlen(user_id) * strlen(movie_id)),
    (select count(*) from main.events)
) as checksum
from main.ratings;
