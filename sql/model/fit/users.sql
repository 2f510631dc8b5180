-- One row per user, with an integer key that is unique across partitions.
create or replace temp table cf_users as
select
    (row_number() over (order by user_id) * getvariable('partition_count') + getvariable('partition_index'))::integer as user_key,
    user_id,
    cf_stable_hash(user_id) as id_hash,
    count(*)::integer as history_length,
    count(distinct rated_at) as timestamp_count,
    not bool_or(is_guest) and history_length > 1 as may_have_order,
    coalesce(min(rated_at) < max(rated_at), false) as has_order
from cf_source
group by user_id;
