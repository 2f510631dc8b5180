-- Macros that several methods share.

-- A multiple of 2^−44, so that a sum of such terms is exact in any order.
create or replace macro cf_internal.exact_term(term) as
round(term * 17592186044416) / 17592186044416;

-- A user's preference for a movie in their history. It is at most 0 if the rating is well below the user's mean: for a user
-- who gives mostly fives, a three is not positive evidence.
create or replace macro cf_internal.user_preference(rating, event_weight, mean, margin, curve) as
least(
    cf_internal.preference(rating, event_weight, curve),
    case when rating < mean - margin * (curve['high'] - curve['bottom']) - 1e-9 then 0 else 1e9::double end
);

-- Item priors from the current catalog, with boost 1 and base 0. recent_popularity is the last build's.
create or replace macro cf_internal.neutral_item_priors(method, by_recent_popularity := true) as table
select
    method as method,
    movie_id as item,
    movie_id,
    catalog.title,
    catalog.year,
    catalog.genres,
    catalog.raters,
    catalog.likes,
    cf_internal.log_popularity(catalog.raters, max(catalog.raters) over ()) as log_popularity,
    row_number() over (
        order by case when by_recent_popularity then items.recent_popularity end desc, catalog.likes desc, catalog.raters desc, movie_id
    ) as popularity_rank,
    row_number() over (order by movie_id) as id_order,
    null::double as recent_activity,
    1::double as boost,
    0::double as base,
    0::bigint as base_support,
    case when items.recent_popularity is null then 'popular' else 'trending' end as fallback_kind
from cf_internal.live_catalog('rating_scale') as catalog
left join cf_internal.items using (movie_id);

-- Each of a user's movies as a score source, weighted by preference and limited to the max_sources most preferred.
create or replace macro cf_internal.movie_score_sources() as table
with weighted_movies as (
    select
        interaction.*,
        cf_internal.user_preference(
            interaction.rating, interaction.event_weight, avg(interaction.rating) over (partition by interaction.list_key),
            interaction.margin, scale.curve
        ) as source_weight
    from history as interaction, rating_scale as scale
    where interaction.is_source
),

ranked_movies as (
    select *, row_number() over (partition by list_key order by source_weight desc, rated_at desc, movie_id) as preference_rank
    from weighted_movies
)

select
    list_key, movie_id as source_id, 'movie' as kind, label as source, source_weight, rating, null::double as similarity,
    preference_rank
from ranked_movies
where preference_rank <= (select max_sources from cutoffs);

create or replace macro cf_internal.user_norms() as table
with population as (from cf_internal.ratings_by_user())

from cf_internal.subject_norms('population');

-- Each user's nearest neighbors.
create or replace macro cf_internal.nearest_users() as table
with subjects as (
    select
        interaction.list_key as id, interaction.user_id as pool_id, interaction.movie_id as shared_id, interaction.rating,
        cf_internal.preference(interaction.rating, interaction.event_weight, scale.curve) as preference
    from history as interaction, rating_scale as scale
    where interaction.is_source
),

population as (from cf_internal.ratings_by_user())

from cf_internal.nearest_neighbors('subjects', 'population');

-- The step `result` of similar_users.
create or replace macro cf_internal.neighbor_list() as table
select neighbor.rank, neighbor.other_id as user_id, neighbor.overlap, neighbor.similarity, neighbor.weight
from cf_internal.nearest_users() as neighbor, options
where neighbor.rank <= options.n;

-- Each user's nearest neighbors as score sources.
create or replace macro cf_internal.neighbor_score_sources() as table
select
    neighbor.id as list_key,
    neighbor.other_id as source_id,
    'user' as kind,
    neighbor.other_id as source,
    neighbor.weight as source_weight,
    null::double as rating,
    neighbor.weight as similarity,
    neighbor.other_by_rating as by_rating,
    neighbor.other_size as size
from cf_internal.nearest_users() as neighbor;

-- The neighbors' ratings, filtered as nearest.sql filters them. size is each neighbor's row count.
create or replace macro cf_internal.neighbor_rows() as table
select id, shared_id as movie_id, rating, preference, size
from cf_internal.ratings_by_user()
inner join (select distinct source_id as id, by_rating, size from score_sources) using (id)
where rating is not null or not by_rating;

-- The terms of a method that has the step `source_item_weights`. rating and similarity come from whichever input has them. A
-- source with zero weight adds nothing, not even to support.
create or replace macro cf_internal.weighted_terms() as table
select
    score_sources.* replace (
        coalesce(score_sources.rating, source_item_weights.rating) as rating,
        coalesce(score_sources.similarity, source_item_weights.similarity) as similarity
    ),
    source_item_weights.item,
    source_item_weights.item_weight,
    cf_internal.exact_term(nullif(score_sources.source_weight, 0) * source_item_weights.item_weight) as contribution,
    false as is_content_based,
    null::double as divisor
from score_sources
inner join source_item_weights on score_sources.source_id = source_item_weights.source_id;

-- The source-item weights in the table `computed`. When lists are computed in blocks, the variable cf_precomputed_weights
-- names a table of the same weights that was computed once, which is read instead.
create or replace macro cf_internal.cached_item_weights(computed) as table
from query_table(coalesce(getvariable('cf_precomputed_weights'), computed))
where source_id in (select source_id from score_sources);

-- For a non-personalized method.
create or replace macro cf_internal.no_score_sources() as table
select
    0 as list_key, '' as source_id, '' as kind, '' as source, 0::double as source_weight, 0::double as rating,
    0::double as similarity
where false;

create or replace macro cf_internal.no_terms() as table
select *, '' as item, source_weight as item_weight, source_weight as contribution, false as is_content_based, null::double as divisor
from cf_internal.no_score_sources();

-- The genre cosine of two movies, or NULL if they share no genre.
create or replace macro cf_internal.genre_list_cosine(genres, log_popularity, other_genres, other_log_popularity) as
case when len(genres) > 0 then cf_internal.genre_cosine(
    len(list_intersect(genres, other_genres)), len(genres), log_popularity, len(other_genres), other_log_popularity
) end;
