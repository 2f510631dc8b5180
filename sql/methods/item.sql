-- item: each of a user's movies contributes to its nearest neighbors by co-ratings.
--
--   score(u, t) = Σ preference(u, i) × weight(i, t)     over u's movies i that have t as a neighbor
--
-- The weight is the similarity shrunk by overlap. The predicted rating uses the raw similarity.
create or replace macro cf_internal.item_item_priors() as table
from cf_internal.neutral_item_priors('item');

create or replace macro cf_internal.item_neighbor_pool() as table
-- `pairs` is an upper bound on the number of movies that share a rater with the movie.
with population as (from cf_internal.comparable_movie_rows()),

costs as (
    select movie_id as id, least(sum(size), count(*) over ()) as pairs
    from cf_internal.all_ratings
    inner join (select user_id, count(*) as size from cf_internal.all_ratings group by user_id) using (user_id)
    group by movie_id
)

from costs left join cf_internal.subject_norms('population') using (id);

create or replace macro cf_internal.item_score_sources() as table
-- A user's movies are taken in order of preference, until the sum of their pairs reaches item_max_pairs.
select score_source.* exclude (preference_rank)
from cf_internal.movie_score_sources() as score_source
left join neighbor_pool on score_source.source_id = neighbor_pool.id
qualify sum(coalesce(neighbor_pool.pairs, 0)) over (partition by score_source.list_key order by score_source.preference_rank)
    - coalesce(neighbor_pool.pairs, 0)
    < (select max_pairs from cutoffs);

create or replace macro cf_internal.item_source_item_weights() as table
with source_movies as (
    select source_id as movie_id from score_sources
),

computed_weights as (
    select id as source_id, other_id as item, weight as item_weight, null::double as rating, similarity
    from cf_internal.nearest_movies('source_movies')
)

from cf_internal.cached_item_weights('computed_weights');

create or replace macro cf_internal.item_terms() as table
from cf_internal.weighted_terms();

create or replace macro cf_internal.item_similar_items() as table
with subjects as (
    select source_ids[1] as movie_id from source_items
)

select source_items.*, catalog.*, neighbor.overlap, neighbor.similarity, neighbor.weight as contribution
from cf_internal.nearest_movies('subjects') as neighbor
inner join source_items on neighbor.id = source_ids[1]
inner join catalog on neighbor.other_id = catalog.movie_id
where catalog.is_eligible;
