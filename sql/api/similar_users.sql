-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default.
create or replace macro cf_internal.similar_users_steps(
    who, n, method, measure, candidates, neighbors, min_overlap, min_similarity, shrinkage, use_rules
) as table
with cf_interactions as materialized (from cf_internal.user_interactions(who := who)),
rating_scale as materialized (from cf_internal.live_scale()),
options as materialized (from cf_internal.options(
    method := method, n := n, measure := measure, candidates := candidates, neighbors := neighbors, min_overlap := min_overlap,
    min_similarity := min_similarity, shrinkage := shrinkage
)),
cutoffs as materialized (from cf_internal.cutoffs(
    method := method, query_type := 'similar_users', n := n, measure := measure, candidates := candidates, neighbors := neighbors,
    min_overlap := min_overlap, min_similarity := min_similarity, shrinkage := shrinkage
)),
neighbor_pool as materialized (from cf_internal.step(method := method, name := 'neighbor_pool')),
item_priors as (from cf_internal.step(method := method, name := 'item_priors')),
catalog as materialized (from cf_internal.catalog(previous := 'item_priors', use_rules := use_rules)),
history as materialized (from cf_internal.history()),
result as (from cf_internal.neighbor_list())
from result order by rank;

create or replace macro similar_users(
    who, n := null, method := null, measure := null, candidates := null, neighbors := null, min_overlap := null,
    min_similarity := null, shrinkage := null, use_rules := null
) as table
from cf_internal.similar_users_steps(
    who := who, n := n, method := cf_internal.neighbor_method(method,
    concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)), measure := measure, candidates := candidates,
    neighbors := neighbors, min_overlap := min_overlap, min_similarity := min_similarity, shrinkage := shrinkage,
    use_rules := use_rules
);

comment on macro table similar_users is
'A user''s nearest neighbors. similarity is the raw measure; weight is shrunk by overlap, and orders the list.';
