-- On the driver: stores summary statistics of all partitions' ratings, and assigns a time range to each partition.
insert into cf_internal.spark_rating_stats by name
with counts as (
    select rating, sum(uses) as uses from cf_rating_counts group by rating
)

select extent.*, present.moment as latest
from cf_internal.rating_extent('counts') as extent, cf_internal.reference_time_of('cf_days') as present;

create temp table cf_time_ranges as
select (row_number() over (order by first_time) - 1)::integer as partition_index, first_time
from (select '-infinity'::timestamp as first_time union select boundary from cf_time_boundaries where boundary is not null);
