-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default.
create or replace macro cf_internal.recommend_steps(
    who, n, method, recency, trend, novelty, lenient, measure, candidates, neighbors, min_overlap, min_similarity, shrinkage,
    use_rules, sink_shown, allow, deny, attribute, at_least, at_most, genre, exclude_genre, min_year, max_year, min_ratings,
    placement, diversity, max_per, by_id, min_support, include_seen, order_by, clicked, events
) as table
with cf_interactions as materialized (from cf_internal.user_interactions(
    who := who, clicked := clicked, events := events, lenient := lenient, by_id := by_id
)),
rating_scale as materialized (from cf_internal.live_scale()),
options as materialized (from cf_internal.options(
    method := method, n := n, min_support := min_support, include_seen := include_seen, novelty := novelty, recency := recency,
    trend := trend, measure := measure, candidates := candidates, neighbors := neighbors, min_overlap := min_overlap,
    min_similarity := min_similarity, shrinkage := shrinkage, diversity := diversity, max_per := max_per, order_by := order_by,
    sink_shown := sink_shown
)),
cutoffs as materialized (from cf_internal.cutoffs(
    method := method, query_type := 'recommend', n := n, measure := measure, candidates := candidates, neighbors := neighbors,
    min_overlap := min_overlap, min_similarity := min_similarity, shrinkage := shrinkage
)),
neighbor_pool as materialized (from cf_internal.step(method := method, name := 'neighbor_pool')),
item_priors as (from cf_internal.step(method := method, name := 'item_priors')),
catalog as materialized (from cf_internal.catalog(
    previous := 'item_priors', genre := genre, exclude_genre := exclude_genre, min_year := min_year, max_year := max_year,
    min_ratings := min_ratings, allow := allow, deny := deny, attribute := attribute, at_least := at_least, at_most := at_most,
    by_id := by_id, use_rules := use_rules, placement := placement, lenient := lenient
)),
attribute_maps as (from cf_internal.attribute_maps()),
history as materialized (from cf_internal.history()),
score_sources as (from cf_internal.step(method := method, name := 'score_sources')),
source_item_weights as materialized (from cf_internal.step(method := method, name := 'source_item_weights')),
repeats as materialized (from cf_internal.repeats(include_seen := include_seen)),
base_terms as not materialized (from cf_internal.step(method := method, name := 'terms')),
terms as not materialized (from cf_internal.with_repeats(previous := 'base_terms')),
item_totals as (from cf_internal.item_totals(method := method)),
top_items as (from cf_internal.top_items()),
ranked as (from cf_internal.ranked()),
predicted as (from cf_internal.with_predictions(previous := 'ranked', method := method)),
reranked as (from cf_internal.reranked(
    previous := 'predicted', diversity := diversity, max_per := max_per, order_by := order_by
)),
pinned as (from cf_internal.with_pins(previous := 'reranked')),
result as (from cf_internal.result_rows(previous := 'pinned'))
select * exclude (list_key) from result order by rank;

create or replace macro recommend(
    who, n := null, method := null, recency := null, trend := null, novelty := null, lenient := null, measure := null,
    candidates := null, neighbors := null, min_overlap := null, min_similarity := null, shrinkage := null, use_rules := null,
    sink_shown := null, allow := null, deny := null, attribute := null, at_least := null, at_most := null, genre := null,
    exclude_genre := null, min_year := null, max_year := null, min_ratings := null, placement := null, diversity := null,
    max_per := null, by_id := null, min_support := null, include_seen := null, order_by := null, clicked := null, events := null
) as table
with cf_placement as (from cf_internal.placement_options(
    placement, 'recommend', {'method': method, 'measure': measure, 'candidates': candidates, 'neighbors': neighbors,
    'min_overlap': min_overlap, 'min_similarity': min_similarity, 'shrinkage': shrinkage, 'diversity': diversity,
    'max_per': max_per, 'order_by': order_by}
))
from cf_internal.recommend_steps(
    who := who, n := cf_internal.placement_value(placement, 'n', n), method := cf_internal.method(method,
    concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)),
    recency := cf_internal.placement_value(placement, 'recency', recency),
    trend := cf_internal.placement_value(placement, 'trend', trend),
    novelty := cf_internal.placement_value(placement, 'novelty', novelty), lenient := lenient, measure := measure,
    candidates := candidates, neighbors := neighbors, min_overlap := min_overlap, min_similarity := min_similarity,
    shrinkage := shrinkage, use_rules := cf_internal.placement_value(placement, 'use_rules', use_rules),
    sink_shown := cf_internal.placement_value(placement, 'sink_shown', sink_shown),
    allow := cf_internal.placement_movies(placement, 'allow', allow),
    deny := cf_internal.placement_movies(placement, 'deny', deny),
    attribute := cf_internal.placement_map(placement, 'attribute', attribute),
    at_least := cf_internal.placement_map(placement, 'at_least', at_least),
    at_most := cf_internal.placement_map(placement, 'at_most', at_most),
    genre := cf_internal.placement_list(placement, 'genre', genre),
    exclude_genre := cf_internal.placement_list(placement, 'exclude_genre', exclude_genre),
    min_year := cf_internal.placement_value(placement, 'min_year', min_year),
    max_year := cf_internal.placement_value(placement, 'max_year', max_year),
    min_ratings := cf_internal.placement_value(placement, 'min_ratings', min_ratings), placement := placement,
    diversity := diversity, max_per := max_per, by_id := by_id,
    min_support := cf_internal.placement_value(placement, 'min_support', min_support),
    include_seen := cf_internal.placement_value(placement, 'include_seen', include_seen), order_by := order_by,
    clicked := clicked, events := events
);

comment on macro table recommend is
'The top n unseen movies for a known user, given as a number or as text.';
