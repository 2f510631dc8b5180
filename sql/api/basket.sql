-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default.
create or replace macro cf_internal.basket_steps(
    movies, n, by_id, min_support, novelty, lenient, allow, deny, attribute, at_least, at_most, use_rules, genre, exclude_genre,
    min_year, max_year, min_ratings, placement, diversity, max_per, include_seen, who, method, fallback_method
) as table
with cf_requests as (from cf_internal.basket_request(
    movies := movies, who := who, include_seen := include_seen, by_id := by_id, lenient := lenient
)),
rating_scale as materialized (from cf_internal.live_scale()),
options as materialized (from cf_internal.options(
    method := method, n := n, min_support := min_support, include_seen := include_seen, novelty := novelty,
    diversity := diversity, max_per := max_per
)),
cutoffs as materialized (from cf_internal.cutoffs(method := method, query_type := 'basket', n := n)),
neighbor_pool as materialized (from cf_internal.step(method := method, name := 'neighbor_pool')),
item_priors as (from cf_internal.step(method := method, name := 'item_priors')),
catalog as materialized (from cf_internal.catalog(
    previous := 'item_priors', genre := genre, exclude_genre := exclude_genre, min_year := min_year, max_year := max_year,
    min_ratings := min_ratings, allow := allow, deny := deny, attribute := attribute, at_least := at_least, at_most := at_most,
    by_id := by_id, use_rules := use_rules, placement := placement, lenient := lenient
)),
attribute_maps as (from cf_internal.attribute_maps()),
ranked as (from cf_internal.basket_rows()),
reranked as (from cf_internal.reranked(previous := 'ranked', diversity := diversity, max_per := max_per, order_by := null)),
pinned as (from cf_internal.with_pins(previous := 'reranked')),
scored as (from cf_internal.result_rows(previous := 'pinned')),
fallback_requests as (from cf_internal.unscored_requests('scored', lenient := lenient, min_support := min_support)),
fallback as (
with cf_interactions as materialized (from cf_internal.fallback_rows()),
rating_scale as materialized (from cf_internal.live_scale()),
options as materialized (from cf_internal.options(method := fallback_method, n := n, diversity := diversity, max_per := max_per)),
cutoffs as materialized (from cf_internal.cutoffs(method := fallback_method, query_type := 'recommend', n := n)),
neighbor_pool as materialized (from cf_internal.step(method := fallback_method, name := 'neighbor_pool')),
item_priors as (from cf_internal.step(method := fallback_method, name := 'item_priors')),
catalog as materialized (from cf_internal.catalog(
    previous := 'item_priors', genre := genre, exclude_genre := exclude_genre, min_year := min_year, max_year := max_year,
    min_ratings := min_ratings, allow := allow, deny := deny, attribute := attribute, at_least := at_least, at_most := at_most,
    by_id := by_id, use_rules := use_rules, placement := placement, lenient := lenient
)),
attribute_maps as (from cf_internal.attribute_maps()),
history as materialized (from cf_internal.history()),
score_sources as (from cf_internal.step(method := fallback_method, name := 'score_sources')),
source_item_weights as materialized (from cf_internal.step(method := fallback_method, name := 'source_item_weights')),
repeats as materialized (from cf_internal.repeats(include_seen := null)),
base_terms as not materialized (from cf_internal.step(method := fallback_method, name := 'terms')),
terms as not materialized (from cf_internal.with_repeats(previous := 'base_terms')),
item_totals as (from cf_internal.item_totals(method := fallback_method)),
top_items as (from cf_internal.top_items()),
ranked as (from cf_internal.ranked()),
predicted as (from cf_internal.with_predictions(previous := 'ranked', method := fallback_method)),
reranked as (from cf_internal.reranked(previous := 'predicted', diversity := diversity, max_per := max_per, order_by := null)),
pinned as (from cf_internal.with_pins(previous := 'reranked')),
result as (from cf_internal.result_rows(previous := 'pinned'))
from result
),
result as (from cf_internal.with_fallback('scored', lenient := lenient))
select * exclude (list_key) from result order by rank;

create or replace macro basket(
    movies, n := null, by_id := null, min_support := null, novelty := null, lenient := null, allow := null, deny := null,
    attribute := null, at_least := null, at_most := null, use_rules := null, genre := null, exclude_genre := null,
    min_year := null, max_year := null, min_ratings := null, placement := null, diversity := null, max_per := null,
    include_seen := null, who := null
) as table
with cf_placement as (from cf_internal.placement_options(placement, 'basket', {'diversity': diversity, 'max_per': max_per}))
from cf_internal.basket_steps(
    movies := movies, n := cf_internal.placement_value(placement, 'n', n), by_id := by_id,
    min_support := cf_internal.placement_value(placement, 'min_support', min_support),
    novelty := cf_internal.placement_value(placement, 'novelty', novelty), lenient := lenient,
    allow := cf_internal.placement_movies(placement, 'allow', allow),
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
    include_seen := cf_internal.placement_value(placement, 'include_seen', include_seen), who := who,
    method := cf_internal.fastest_method(), fallback_method := cf_internal.method(null, '')
);

comment on macro table basket is
'What goes in one order with a movie or a list of them, with support, confidence and lift. Where there are no orders, a user''s liked movies are one. With lenient, an empty result is replaced by recommend_for''s.';
