-- genre: each of a user's movies contributes to its nearest neighbors by genre. It needs no other user's ratings.
--
--   score(u, t) = Σ preference(u, i) × genre cosine(i, t)     over u's movies i that have t as a neighbor
--
-- views/similarity/genre_similarity.sql defines the cosine. Ties between neighbors are broken by id as text.
create or replace macro cf_internal.genre_item_priors() as table
from cf_internal.neutral_item_priors('genre');

create or replace macro cf_internal.genre_score_sources() as table
select * exclude (preference_rank) from cf_internal.movie_score_sources();

create or replace macro cf_internal.genre_source_item_weights() as table
with source_movies as (
    select source_id as movie_id from score_sources
),

-- A top-n of doubles is faster than one of tuples, so first find each movie's similarity threshold.
similarities as materialized (from cf_internal.genre_similarity('source_movies')),
thresholds as (select id, max(similarity, least(neighbors, 999999))[-1] as similarity from similarities, cutoffs group by id),

nearest_neighbors as (
    select pair.id, unnest(min((-pair.similarity, pair.other_id), least(cutoffs.neighbors, 999999))) as neighbor
    from similarities as pair
    inner join thresholds on pair.id = thresholds.id and pair.similarity >= thresholds.similarity
    cross join cutoffs
    group by pair.id
),

computed_weights as (
    select id as source_id, neighbor[2] as item, -neighbor[1] as item_weight, null::double as rating, item_weight as similarity
    from nearest_neighbors
)

from cf_internal.cached_item_weights('computed_weights');

create or replace macro cf_internal.genre_terms() as table
from cf_internal.weighted_terms();

create or replace macro cf_internal.genre_similar_items() as table
with subjects as (
    select source_ids[1] as movie_id from source_items
)

select source_items.*, catalog.*, pair.overlap, pair.similarity, pair.similarity as contribution
from cf_internal.genre_similarity('subjects') as pair
inner join source_items on pair.id = source_ids[1]
inner join catalog on pair.other_id = catalog.movie_id
where is_eligible;
