-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default.
create or replace macro cf_internal.audience_steps(
    movie, n, method, recency, min_support, include_seen, allow, deny, use_rules
) as table
with cf_interactions as (from cf_internal.audience_users(allow := allow, deny := deny)),
cf_target as materialized (from cf_internal.target_movie(movie := movie)),
rating_scale as materialized (from cf_internal.live_scale()),
options as materialized (from cf_internal.options(
    method := method, n := n, min_support := min_support, include_seen := include_seen, recency := recency
)),
cutoffs as materialized (from cf_internal.cutoffs(method := method, query_type := 'audience', n := n)),
neighbor_pool as materialized (from cf_internal.step(method := method, name := 'neighbor_pool')),
item_priors as (from cf_internal.step(method := method, name := 'item_priors')),
catalog as materialized (from cf_internal.catalog(previous := 'item_priors', use_rules := use_rules)),
history as materialized (from cf_internal.history()),
score_sources as materialized (from cf_internal.step(method := method, name := 'score_sources')),
terms as materialized (from cf_internal.terms_for_movie(method := method, include_seen := include_seen)),
ranked as materialized (from cf_internal.audience_rows()),
result as (from cf_internal.with_predictions(previous := 'ranked', method := method))
select * exclude (list_key, movie_id, item, estimate, evidence) from result order by rank;

create or replace macro audience(
    movie, n := null, method := null, recency := null, min_support := null, include_seen := null, allow := null, deny := null,
    use_rules := null
) as table
from cf_internal.audience_steps(
    movie := movie, n := n, method := cf_internal.audience_method(method, ''), recency := coalesce(recency, 0),
    min_support := min_support, include_seen := include_seen, allow := allow, deny := deny, use_rules := use_rules
);

comment on macro table audience is
'The users most likely to want a movie, without those who have it. Here allow and deny name users.';
