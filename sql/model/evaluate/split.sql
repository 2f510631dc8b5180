-- Creates cf_split_rows: cf_observations with each row's subset in one fold, which is train, test or excluded.
-- Variables: split, share, fold (from 0), seed and date.
--   random   a share of the orders, or of the pairs, by a seeded hash; each fold takes the next share
--   latest   each user's latest share of rows, rounded down and extended to whole sessions, but never the first session;
--            each fold takes the preceding share. Undated rows are oldest
--   date     all rows from `date` on, or else the latest share of all rows; each fold takes the preceding share
set variable test_start = if(getvariable('split') = 'date', coalesce(
    try_cast(getvariable('date') as timestamp),
    if(
        getvariable('date') is null,
        (select quantile_disc(session_start, 1 - getvariable('share') * (getvariable('fold') + 1)) from cf_observations),
        cf_internal.raise_error(
            'invalid_input', format('date must be a date such as 2016-01-01; got "{}".', getvariable('date')), 'date', getvariable('date')
        )
    )
), null);

set variable test_end = if(
    getvariable('split') = 'date' and getvariable('fold') > 0,
    (select quantile_disc(session_start, 1 - getvariable('share') * getvariable('fold')) from cf_observations),
    null
);

set variable has_only_guests = not exists (from cf_observations where user_id is not null);

create or replace temp table cf_split_rows as
with rows_with_random_value as (
    select *, md5_number_lower(concat_ws(':', getvariable('seed'), user_id, coalesce(order_id, movie_id))) / pow(2, 64) as random_value
    from cf_observations
),

by_random as (
    select
        * exclude (random_value),
        case
            when user_id is null and not getvariable('has_only_guests') then 'train'
            when floor(random_value / getvariable('share')) = getvariable('fold') then 'test'
            else 'train'
        end as subset
    from rows_with_random_value
),

by_latest as (
    select * exclude (depth), case
        when user_id is null or depth is null or depth > getvariable('fold') + 1 then 'train'
        when depth > getvariable('fold') then 'test'
        else 'excluded'
    end as subset
    from (
        select *, if(
            session_start > min(coalesce(session_start, '-infinity')) over (partition by user_id),
            rank() over (partition by user_id order by session_start desc nulls last)
            / (getvariable('share') * count(*) over (partition by user_id)) - 1e-9,
            null
        ) as depth
        from cf_observations
    )
),

by_date as (
    select *, case
        when session_start >= getvariable('test_end') then 'excluded'
        when session_start >= getvariable('test_start') then 'test'
        else 'train'
    end as subset
    from cf_observations
)

from query_table('by_' || getvariable('split'));

create or replace temp table cf_test as
select user_id, movie_id, max(rating) as rating, bool_or(kind is not null) as is_logged
from cf_split_rows
where subset = 'test' and is_positive and user_id is not null
group by user_id, movie_id;
