-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default.
create or replace macro cf_internal.similar_movies_steps(
    movie, n, method, by_id, novelty, lenient, measure, candidates, neighbors, min_overlap, min_similarity, shrinkage, allow,
    deny, attribute, at_least, at_most, use_rules, genre, exclude_genre, min_year, max_year, min_ratings, placement, diversity,
    max_per, include_seen, who
) as table
with cf_requests as materialized (from cf_internal.similar_request(
    movie := movie, who := who, include_seen := include_seen, by_id := by_id, lenient := lenient
)),
rating_scale as materialized (from cf_internal.live_scale()),
options as materialized (from cf_internal.options(
    method := method, n := n, include_seen := include_seen, novelty := novelty, measure := measure, candidates := candidates,
    neighbors := neighbors, min_overlap := min_overlap, min_similarity := min_similarity, shrinkage := shrinkage,
    diversity := diversity, max_per := max_per
)),
cutoffs as materialized (from cf_internal.cutoffs(
    method := method, query_type := 'similar_movies', n := n, measure := measure, candidates := candidates,
    neighbors := neighbors, min_overlap := min_overlap, min_similarity := min_similarity, shrinkage := shrinkage
)),
neighbor_pool as materialized (from cf_internal.step(method := method, name := 'neighbor_pool')),
item_priors as (from cf_internal.step(method := method, name := 'item_priors')),
catalog as materialized (from cf_internal.catalog(
    previous := 'item_priors', genre := genre, exclude_genre := exclude_genre, min_year := min_year, max_year := max_year,
    min_ratings := min_ratings, allow := allow, deny := deny, attribute := attribute, at_least := at_least, at_most := at_most,
    by_id := by_id, use_rules := use_rules, placement := placement, lenient := lenient
)),
attribute_maps as (from cf_internal.attribute_maps()),
source_items as materialized (from cf_internal.source_items()),
similar_items as materialized (from cf_internal.step(method := method, name := 'similar_items')),
candidates as (from cf_internal.with_fallback_items(previous := 'similar_items')),
ranked as (from cf_internal.ranked_similar_items(previous := 'candidates')),
reranked as (from cf_internal.reranked(previous := 'ranked', diversity := diversity, max_per := max_per, order_by := null)),
pinned as (from cf_internal.with_pins(previous := 'reranked')),
result as (from cf_internal.result_rows(previous := 'pinned'))
select * exclude (list_key) from result order by rank;

create or replace macro similar_movies(
    movie, n := null, method := null, by_id := null, novelty := null, lenient := null, measure := null, candidates := null,
    neighbors := null, min_overlap := null, min_similarity := null, shrinkage := null, allow := null, deny := null,
    attribute := null, at_least := null, at_most := null, use_rules := null, genre := null, exclude_genre := null,
    min_year := null, max_year := null, min_ratings := null, placement := null, diversity := null, max_per := null,
    include_seen := null, who := null
) as table
with cf_placement as (from cf_internal.placement_options(
    placement, 'similar', {'measure': measure, 'candidates': candidates, 'neighbors': neighbors, 'min_overlap': min_overlap,
    'min_similarity': min_similarity, 'shrinkage': shrinkage, 'diversity': diversity, 'max_per': max_per, 'method': method}
))
from cf_internal.similar_movies_steps(
    movie := movie, n := cf_internal.placement_value(placement, 'n', n), method := cf_internal.similar_method(method,
    concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)), by_id := by_id,
    novelty := cf_internal.placement_value(placement, 'novelty', novelty), lenient := lenient, measure := measure,
    candidates := candidates, neighbors := neighbors, min_overlap := min_overlap, min_similarity := min_similarity,
    shrinkage := shrinkage, allow := cf_internal.placement_movies(placement, 'allow', allow),
    deny := cf_internal.placement_movies(placement, 'deny', deny),
    attribute := cf_internal.placement_map(placement, 'attribute', attribute),
    at_least := cf_internal.placement_map(placement, 'at_least', at_least),
    at_most := cf_internal.placement_map(placement, 'at_most', at_most),
    use_rules := cf_internal.placement_value(placement, 'use_rules', use_rules),
    genre := cf_internal.placement_list(placement, 'genre', genre),
    exclude_genre := cf_internal.placement_list(placement, 'exclude_genre', exclude_genre),
    min_year := cf_internal.placement_value(placement, 'min_year', min_year),
    max_year := cf_internal.placement_value(placement, 'max_year', max_year),
    min_ratings := cf_internal.placement_value(placement, 'min_ratings', min_ratings), placement := placement,
    diversity := diversity, max_per := max_per,
    include_seen := cf_internal.placement_value(placement, 'include_seen', include_seen), who := who
);

comment on macro table similar_movies is
'The movies most like one movie, by learned weights, by a measure over ratings (item) or by genre. similarity is raw; score orders the list. With who, what that user has is left out.';
