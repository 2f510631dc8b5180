-- Partitions the users of the table `source` into ranges that cost about `block_cost`, so that one range fits in memory. A
-- user's cost is their row count plus `user_cost`. These are variables, as are first_user and last_user, which may be NULL.
with users as (
    select user_id, count(*) + getvariable('user_cost') as cost
    from query_table(getvariable('source'))
    where
        coalesce(user_id >= getvariable('first_user')::varchar, true)
        and coalesce(user_id <= getvariable('last_user')::varchar, true)
    group by user_id
),

user_blocks as (
    select user_id, sum(cost) over (order by user_id) // getvariable('block_cost') as block
    from users
)

select min(user_id) as first_user, max(user_id) as last_user
from user_blocks
group by block
order by block;
