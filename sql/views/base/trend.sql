-- Each movie's current trend. Guests' events count; outliers after the reference time do not.
-- With x as the share of dated ratings that are later than a rating:
--
--   recent_popularity  the movie's share of Σ e^(−x / 0.03) over liked ratings
--   trend_ratio        (recent + 10) / (expected + 10). recent is the movie's Σ e^(−x / 0.05), and expected is that sum
--                      if its ratings were distributed over time as all ratings are
--   recent_activity    its Σ e^(−(x / 0.25)^4), capped at 1. It drops quickly once the movie has none of the latest fifth
--   recent_likes       the number of its likes with x under 0.1
--
-- The learned model calibrates the first two horizons. Ratings with equal timestamps count as half later than each other.

-- e^−x as a multiple of 2^−20, so that sums of it are exact in any order.
create or replace macro cf_internal.exact_decay(x) as
round(1048576 * exp(-x)) / 1048576;

create or replace macro cf_internal.recent_popularity(item_likes, all_likes) as
coalesce(item_likes / nullif(all_likes, 0), 0);

create or replace macro cf_internal.trend_ratio(item_recent, item_dated, all_recent, all_dated) as
(item_recent + 10) / (item_dated * all_recent / all_dated + 10);

-- One row per timestamp, with its number of ratings.
create or replace macro cf_internal.rating_time_counts(reference_time_table) as table
select rated_at, count(*) as ratings
from cf_internal.item_interactions()
where rated_at <= (select moment from query_table(reference_time_table))
group by rated_at;

-- One row per row of `time_counts`, with its x as `later`.
create or replace macro cf_internal.time_quantiles(time_counts) as table
select rated_at, (sum(ratings) over (order by rated_at desc) - (ratings + 1) / 2) / sum(ratings) over () as later
from query_table(time_counts);

-- One row per movie with a dated rating.
create or replace macro cf_internal.trend_sums(quantiles, heat_horizon := 0.03, rise_horizon := 0.05) as table
with decayed_weights as (
    select
        rated_at,
        later,
        cf_internal.exact_decay(later / heat_horizon) as popularity_decay,
        cf_internal.exact_decay(later / rise_horizon) as trend_decay,
        cf_internal.exact_decay(pow(later / 0.25, 4)) as activity_decay
    from query_table(quantiles)
)

select
    ratings.movie_id,
    count(*) as dated,
    sum(decayed_weights.trend_decay) as recent,
    sum(decayed_weights.activity_decay) as activity_sum,
    coalesce(sum(decayed_weights.popularity_decay) filter (ratings.is_liked), 0) as liked,
    count(*) filter (ratings.is_liked and decayed_weights.later < 0.1) as recent_likes
from cf_internal.item_interactions() as ratings
inner join decayed_weights on ratings.rated_at = decayed_weights.rated_at
group by ratings.movie_id;

create or replace macro cf_internal.trend_from_sums(sums) as table
select
    movie_id,
    recent_likes,
    least(activity_sum, 1) as recent_activity,
    cf_internal.recent_popularity(liked, sum(liked) over ()) as recent_popularity,
    cf_internal.trend_ratio(recent, dated, sum(recent) over (), sum(dated) over ()) as trend_ratio
from query_table(sums);

create or replace view cf_internal.live_time_quantiles as
with time_counts as (
    from cf_internal.rating_time_counts('cf_internal.local_reference_time')
)

from cf_internal.time_quantiles('time_counts');

create or replace view cf_internal.trend as
with sums as (
    from cf_internal.trend_sums('cf_internal.live_time_quantiles')
)

from cf_internal.trend_from_sums('sums');

-- Reduces the score of a movie with no recent activity.
create or replace macro cf_internal.inactivity_penalty(score, recent_activity) as
case when score > 0 then score * greatest(coalesce(recent_activity, 1), 0.01) else score end;
