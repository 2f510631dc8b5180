-- trending: recent popularity, the same for every user.
--
--   score(t) = t's share of Σ e^(−x / 0.03) over liked ratings
--
-- where x is the share of all ratings that are later (views/base/trend.sql). In undated data the order is that of
-- popular, and the rows have that method.
create or replace macro cf_internal.trending_item_priors() as table
select movie.* replace (
    coalesce(trend.recent_popularity, 0) as base,
    coalesce(trend.recent_likes, 0) as base_support,
    case when trend.recent_popularity is null then 'popular' else 'trending' end as fallback_kind
)
from cf_internal.neutral_item_priors('trending', by_recent_popularity := false) as movie
left join cf_internal.trend on movie.movie_id = trend.movie_id
cross join (select count(*) from cf_internal.ratings_guard);

create or replace macro cf_internal.trending_score_sources() as table
from cf_internal.no_score_sources();

create or replace macro cf_internal.trending_terms() as table
from cf_internal.no_terms();
