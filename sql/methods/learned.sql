-- learned: each of a user's movies contributes through the item-item weights that model/fit/ solves for.
--
--   score(u, t) = trend_ratio(t)^power × Σ preference(u, i) × age(u, i)^−recency × weight(i, t) + c × recent_popularity(t)
--
-- views/base/trend.sql defines trend_ratio and recent_popularity. The build calibrates recency, power and c, and the option
-- `trend` overrides both power and c. A model of undated data has no recency or trend ratio.
create or replace macro cf_internal.learned_item_priors() as table
-- A boost for trending movies, and a base score for recently popular ones.
select
    'learned' as method, movie.item, movie.movie_id, movie.title, movie.year, movie.genres, movie.raters, movie.likes,
    movie.log_popularity,
    movie.popularity_rank, movie.id_order, movie.recent_activity,
    coalesce(cf_internal.trend_boost(movie.trend_ratio, options.trend), movie.fitted_trend_boost, 1) as boost,
    coalesce(options.trend * movie.recent_popularity, movie.fitted_base, 0) as base,
    0::bigint as base_support,
    case when options.trend = 0 or movie.recent_popularity is null then 'popular' else 'trending' end as fallback_kind
from cf_internal.model_catalog as movie, options;

create or replace macro cf_internal.learned_score_sources() as table
-- A rating's age is 1 + the number of the user's later ratings + half of their other ratings with the same timestamp.
-- Undated ratings are a separate partition, so they all have the same age.
with sources_with_age as (
    select
        *,
        rank() over latest_first as first_age,
        count(*) over latest_first as last_age,
        cf_internal.user_preference(rating, event_weight, avg(rating) over all_rows, margin, curve) as preference,
        cf_internal.is_on_scale(count_if(rating not between low and high) over all_rows, count(*) over all_rows) as is_on_scale
    from history
    where is_source
    window
        latest_first as (partition by list_key, rated_at is null order by rated_at desc),
        all_rows as (latest_first rows between unbounded preceding and unbounded following)
)

select
    list_key, movie_id as source_id, 'movie' as kind, label as source,
    cf_internal.source_weight(preference, first_age, last_age, recency) as source_weight, rating, null::double as similarity
from sources_with_age
where pow(first_age, -recency) >= faintest_age and is_on_scale;

create or replace macro cf_internal.learned_source_item_weights() as table
-- Each source's weights are stored as lists.
select score_sources.*, items, weights, are_content_based
from score_sources inner join cf_internal.weight_lists on source_id = movie_id where source_weight <> 0;

create or replace macro cf_internal.learned_terms() as table
select *, source_weight * item_weight as contribution, null::double as divisor
from (
    select *, unnest(items) as item, unnest(weights)::double as item_weight, unnest(are_content_based) as is_content_based
    from source_item_weights
);

create or replace macro cf_internal.learned_similar_items() as table
-- The mean weight in both directions. Weights alone also link the hits of one season and movies watched back to back, so the
-- score is that mean × (confidence + 4 × (genre cosine)²). If both movies have genres, confidence is r / (r + 30), where r
-- is the smaller rater count; otherwise it is 1. In a dated log, inactive movies are penalized.
select
    * exclude (other_item),
    null::bigint as overlap,
    cf_internal.inactivity_penalty(similarity, recent_activity) * (
        case when len(source_genres) * len(genres) > 0 then 1 - 30 / (least(source_raters, raters) + 30) else 1 end
        + 4 * pow(coalesce(cf_internal.genre_list_cosine(source_genres, source_log_popularity, genres, log_popularity), 0), 2)
    ) as contribution
from catalog
inner join (
    select source_items.*, unnest(mutual.items) as other_item, unnest(mutual.weights) as similarity
    from cf_internal.mutual_weights as mutual
    inner join source_items on mutual.item = source_item
) on item = other_item
where is_eligible;
