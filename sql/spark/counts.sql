-- A task's counts for every movie in its rows, including movies that occur only in a guest order or a return.
create temp view cf_popularity as
select movie_id, coalesce(raters, 0) as raters, coalesce(likes, 0) as likes
from cf_internal.local_popularity()
full join (select distinct movie_id from main.events) using (movie_id);

-- A task's timestamps, each addressed to the partition that owns its time range. Each range also receives the number of ratings
-- before and after it, as rows at -infinity and infinity.
create temp view cf_time_requests as
with partitioned_times as materialized (
    select times.*, ranges.partition_index
    from cf_internal.rating_time_counts('cf_internal.reference_time') as times
    asof join cf_time_ranges as ranges on times.rated_at >= ranges.first_time
),

sizes as (
    select partition_index, sum(ratings) as ratings from partitioned_times group by partition_index
)

select partition_index, rated_at, ratings, getvariable('partition_index')::integer as requester from partitioned_times
union all
select
    ranges.partition_index,
    if(sizes.partition_index > ranges.partition_index, 'infinity', '-infinity')::timestamp,
    sum(sizes.ratings)::bigint,
    null
from cf_time_ranges as ranges
inner join sizes on ranges.partition_index <> sizes.partition_index
group by all;
