-- One row per two users with a movie in common: the sums over their co-rated movies, as exact decimals.
create or replace view cf_internal.exact_user_sums as
with pairs as (
    select
        user_id,
        other_user_id,
        cf_internal.paired_decimal(rating, other_rating) as x,
        cf_internal.paired_decimal(other_rating, rating) as y
    from main.co_rated_pairs
)

select
    user_id,
    other_user_id,
    count(*) as overlap,
    count(x) as n,
    sum(x) as sum_x,
    sum(y) as sum_y,
    sum(x * x) as sum_xx,
    sum(y * y) as sum_yy,
    sum(x * y) as sum_xy
from pairs
group by user_id, other_user_id;

-- The same, as ordinary numbers.
create or replace view user_pair_sums as
select
    user_id,
    other_user_id,
    overlap,
    sum_x::double as sum_x,
    sum_y::double as sum_y,
    sum_xx::double as sum_xx,
    sum_yy::double as sum_yy,
    sum_xy::double as sum_xy
from cf_internal.exact_user_sums;

comment on view user_pair_sums is
'One row per two users: the sums over their co-rated movies, from which the measures follow.';
comment on column user_pair_sums.user_id is 'The user whose ratings are x.';
comment on column user_pair_sums.other_user_id is 'The user whose ratings are y.';
comment on column user_pair_sums.overlap is 'Movies in common, n.';
comment on column user_pair_sums.sum_x is 'Σx.';
comment on column user_pair_sums.sum_y is 'Σy.';
comment on column user_pair_sums.sum_xx is 'Σx².';
comment on column user_pair_sums.sum_yy is 'Σy².';
comment on column user_pair_sums.sum_xy is 'Σxy.';
