-- Appends to cf_precomputed_weights the source-item weights of one range of the movies in the table `source`, for the
-- variable `method`. It reads the stored steps cf_rating_scale, cf_cutoffs, cf_neighbor_pool and cf_catalog.
insert into cf_precomputed_weights by name
with rating_scale as (from cf_rating_scale),
cutoffs as (from cf_cutoffs),
neighbor_pool as (from cf_neighbor_pool),
catalog as (from cf_catalog),

score_sources as materialized (
    select distinct movie_id as source_id
    from query_table(getvariable('source'))
    where movie_id between getvariable('first_movie') and getvariable('last_movie')
)

from cf_internal.step(getvariable('method'), 'source_item_weights');
