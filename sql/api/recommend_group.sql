-- The rows of several stored users and newcomers, with a list for each. A newcomer's name gets a control character in front,
-- so that it is no stored user's id.
create or replace macro cf_internal.members(users, profiles, lenient) as table
with requests as (
    select distinct 0 as list_key, meant.user_id from cf_internal.stored_users(cf_internal.as_list(users)) as meant
),

stored_members as (
    from cf_internal.user_rows('requests', lenient)
),

with_newcomers as (
    from stored_members
    union all by name
    select own.* replace (chr(31) || member.name as user_id)
    from (
        select unnest(map_keys(named)) as name, unnest(map_values(named)) as opinions from (select profiles as named)
    ) as member, cf_internal.newcomer(member.opinions, lenient) as own
),

members as materialized (
    from query_table(case when profiles is null then 'stored_members' else 'with_newcomers' end)
)

select * replace ((dense_rank() over (order by user_id))::integer as list_key) from members
union all by name
select null as user_id
from (select count(distinct user_id) as size from members)
where case when size < 2 then error('A group needs two or more different users or profiles.') else false end;

create or replace macro recommend_group(
    users, profiles := null,
    n := null, method := null,
    measure := null, candidates := null, neighbors := null, min_overlap := null, min_similarity := null,
    shrinkage := null,
    genre := null, exclude_genre := null, min_year := null, max_year := null, min_ratings := null, allow := null,
    deny := null, attribute := null,
    novelty := null, recency := null, trend := null, lenient := null, diversity := null, max_per := null,
    at_least := null, at_most := null, use_rules := null, sink_shown := null, placement := null
) as table
with given as materialized (
    from cf_internal.members(users, profiles, lenient)
),

group_options as materialized (
    from cf_internal.options(
        method, n, null, null, novelty, recency, trend, measure, candidates, neighbors, min_overlap, min_similarity, shrinkage,
        diversity, max_per, null, sink_shown
    )
),

-- Each member's own list has every movie.
options as (select * replace (999999 as n) from group_options),
standings as (from cf_internal.step(cf_internal.method(method, concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)), 'standings')),

catalogue as materialized (
    from cf_internal.catalogue(
        'standings', genre, exclude_genre, min_year, max_year, min_ratings, allow, deny, attribute, at_least, at_most, null, use_rules, placement
    )
),

history as materialized (from cf_internal.history('given')),
voters as (from cf_internal.step(cf_internal.method(method, concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)), 'voters')),
votes as (from cf_internal.step(cf_internal.method(method, concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)), 'votes')),
terms as materialized (from cf_internal.step(cf_internal.method(method, concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)), 'terms')),
ranked as (from cf_internal.ranked()),
own_lists as (from cf_internal.predicted('ranked', cf_internal.method(method, concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage)))),
shared as (from cf_internal.group_rows('own_lists', 'group_options')),
varied as (from cf_internal.varied('shared', diversity, max_per, null)),
pinned as (from cf_internal.pinned('varied'))

select * exclude (list_key) from cf_internal.finished('pinned') order by rank;

comment on macro table recommend_group is
'One list for a list of users, and a map from names to newcomers'' ratings: seen by none and disliked by none. predicted_rating is the lowest of predicted_ratings.';
