-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default.
create or replace macro cf_internal.why_steps(
    who, movie, method, recency, trend, novelty, lenient, measure, candidates, neighbors, min_overlap, min_similarity, shrinkage,
    use_rules, sink_shown, clicked, events
) as table
with cf_interactions as materialized (from cf_internal.user_interactions(
    who := who, clicked := clicked, events := events, lenient := lenient
)),
cf_target as materialized (from cf_internal.target_movie(movie := movie, lenient := lenient)),
rating_scale as materialized (from cf_internal.live_scale()),
options as materialized (from cf_internal.options(
    method := method, include_seen := true, novelty := novelty, recency := recency, trend := trend, measure := measure,
    candidates := candidates, neighbors := neighbors, min_overlap := min_overlap, min_similarity := min_similarity,
    shrinkage := shrinkage, sink_shown := sink_shown
)),
cutoffs as materialized (from cf_internal.cutoffs(
    method := method, query_type := 'why', measure := measure, candidates := candidates, neighbors := neighbors,
    min_overlap := min_overlap, min_similarity := min_similarity, shrinkage := shrinkage
)),
neighbor_pool as materialized (from cf_internal.step(method := method, name := 'neighbor_pool')),
item_priors as (from cf_internal.step(method := method, name := 'item_priors')),
catalog as materialized (from cf_internal.catalog(previous := 'item_priors', use_rules := use_rules, lenient := lenient)),
history as materialized (from cf_internal.history()),
score_sources as (from cf_internal.step(method := method, name := 'score_sources')),
source_item_weights as materialized (from cf_internal.step(method := method, name := 'source_item_weights')),
repeats as materialized (from cf_internal.repeats(include_seen := true)),
base_terms as not materialized (from cf_internal.step(method := method, name := 'terms')),
terms as not materialized (from cf_internal.with_repeats(previous := 'base_terms')),
result as (from cf_internal.explanation())
from result order by contribution desc, source_id;

create or replace macro why(
    who, movie, method := null, recency := null, trend := null, novelty := null, lenient := null, measure := null,
    candidates := null, neighbors := null, min_overlap := null, min_similarity := null, shrinkage := null, use_rules := null,
    sink_shown := null, clicked := null, events := null
) as table
from cf_internal.why_steps(
    who := who, movie := movie, method := cf_internal.method(method,
    concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)), recency := recency, trend := trend,
    novelty := novelty, lenient := lenient, measure := measure, candidates := candidates, neighbors := neighbors,
    min_overlap := min_overlap, min_similarity := min_similarity, shrinkage := shrinkage, use_rules := use_rules,
    sink_shown := sink_shown, clicked := clicked, events := events
);

comment on macro table why is
'Every term in a user''s score for a movie. contribution sums to score.';
