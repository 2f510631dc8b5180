-- Lookups between partitions. A request has the index of the partition that needs the response, as `requester`.

-- For each requested timestamp in this task's range: the share of all ratings that are later, addressed to the requester.
create temp macro cf_requested_time_ranks(time_requests) as table
with times as (
    select rated_at, sum(ratings) as ratings from query_table(time_requests) group by rated_at
)

select requests.requester as partition_index, moments.*
from cf_internal.time_quantiles('times') as moments
inner join query_table(time_requests) as requests on moments.rated_at = requests.rated_at
where requests.requester is not null;

-- The entries of G that a task's systems need.
create temp macro cf_required_entries(neighborhoods) as table
with equations as (
    select neighbor_keys, unnest(neighbor_keys) as movie_key from query_table(neighborhoods)
)

select distinct movie_key, other_key, getvariable('partition_index')::integer as requester
from (select movie_key, unnest(neighbor_keys) as other_key from equations)
where other_key < movie_key;
