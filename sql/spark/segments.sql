-- Prepares a task to pair the segments that it received. Counts are scaled to one partition, for cf_block_ranges.
create temp table cf_segments as from cf_shuffled_segments order by span_key, segment_key;

create temp table cf_partition_movies as
select movie_key, ceil(preference_count / getvariable('partition_count'))::bigint as preference_count from cf_movies;

create or replace temp view cf_movies as from cf_partition_movies;

set variable preference_count = (select count(*) from cf_segments);
