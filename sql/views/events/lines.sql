-- Deduplication and returns for the lines of an event log. Loads, builds and inbox readers all use these macros. They read only
-- the table that is passed to them, since a first load uses them before anything is installed.
--
-- A line has the columns of events, its kind's `meaning`, and:
--   file                -1 if it is stored; otherwise the index of its file or HTTP request, which increases with time
--   line                its position in that file or request
--   is_already_loaded   whether that file was loaded before

-- Of two rows for one pair, the one with the greater precedence is kept. A row with a rating beats one with none.
-- Otherwise the row with the later time wins, and then the one that arrived later.
create or replace macro cf_internal.precedence(rating_value, event_time, arrival_order) as
(rating_value is not null, coalesce(event_time, '-infinity'::timestamp), arrival_order);

-- The lines, without those that repeat an event_id for the same user, item and kind. is_resent marks the lines that were repeated.
create or replace macro cf_internal.without_repeated_ids(lines) as table
select *, event_id is not null and max(file) over same_id > file as is_resent
from query_table(lines)
window same_id as (partition by event_id, user_id, movie_id, kind)
qualify event_id is null or file < 0 or (
    min(file) over same_id = file
    and row_number() over (partition by event_id, user_id, movie_id, kind, happened_at order by file, line) = 1
);

-- The lines, with is_valid for those that count. Identical lines in one file are repeat purchases. Between files:
--   an order's lines for one item are those of the latest file that has any, unless that file was already loaded. Posted lines with
--     event ids do not replace each other, so they count together as the latest file;
--   a line with no time and no order is new, unless its file was already loaded;
--   any other identical lines are the same event, unless they were posted with different event ids.
-- With has_sessions, order_id is a session id, and a session's lines accumulate.
create or replace macro cf_internal.deduplicated_lines(lines, has_sessions := false) as table
with numbered as (
    select
        *,
        order_id is not null and quantity >= 0 and meaning = 'purchase' and not has_sessions as is_order_line,
        posted_at is not null and event_id is not null as is_posted_with_id,
        case when is_already_loaded then -2 else file end as file_version,
        row_number() over (
            partition by user_id, movie_id, order_id, happened_at, kind, quantity, is_resent, file order by line
        ) as copy_index
    from query_table(lines)
),

compared as (
    select
        *,
        row_number() over identical_lines = 1 as is_first,
        first(event_id) over identical_lines as first_id,
        max(file_version) over (identical_lines rows between unbounded preceding and unbounded following) = max(file_version) over competing_lines as is_latest,
        max(case when is_posted_with_id then file_version end) over competing_lines as posted_id_version,
        max(case when is_posted_with_id then -3 else file_version end) over competing_lines as other_version,
        count_if(not is_already_loaded) over competing_lines as new_copy_count,
        max(list_id) over competing_lines as any_list_id
    from numbered
    window
        identical_lines as (
            partition by user_id, movie_id, order_id, happened_at, kind, quantity, is_resent, copy_index order by list_id is null, file
        ),
        -- A cash register may restart its order numbers daily, so a guest's order is limited to one day.
        competing_lines as (
            partition by user_id, movie_id, order_id, is_resent, case
                when not is_order_line then (happened_at, kind, quantity)
                when user_id is null then (date_trunc('day', happened_at), '', 0)
            end
        )
)

select
    * exclude (
        is_order_line, is_posted_with_id, file_version, copy_index, is_first, first_id, is_latest, posted_id_version, other_version,
        new_copy_count, any_list_id, is_resent
    )
    replace (coalesce(list_id, case when is_order_line and file >= 0 then any_list_id end) as list_id),
    case
        when is_resent then true
        when is_order_line and posted_id_version > other_version then is_posted_with_id and file_version >= other_version
        when is_order_line then is_first and is_latest
        when happened_at is null and order_id is null then not is_already_loaded or (is_first and copy_index > new_copy_count)
        else is_first or (posted_at is not null and event_id <> first_id) is true
    end as is_valid
from compared;

-- Valid lines, each with its `returned` quantity. `lines` must have all lines of their pairs. Guests' lines are grouped by order.
--
-- A return cancels the latest purchases before it. A return with an order id is placed directly after that order, and is capped
-- at the ordered quantity. Any other return is placed at the end of its day if it has only a date, and last if it has no time.
--
-- With S as the running sum of quantities, the remaining quantity of a purchase is the minimum of S from that line on,
-- minus S before it. So the return of an item bought before the log began cancels nothing.
create or replace macro cf_internal.with_returns(lines) as table
with entries as (
    select
        *,
        {
            'user_id': user_id,
            'movie_id': movie_id,
            'order_id': case when user_id is null then order_id end,
            'kind': case when meaning in ('purchase', 'return') then '' else kind end
        } as balance_key,
        quantity::decimal(38, 9) as amount
    from query_table(lines)
),

timed_entries as (
    select
        * exclude (amount),
        order_id is not null and bool_or(amount >= 0) over same_order as is_in_order,
        case
            when amount >= 0 then happened_at
            when is_in_order then max(case when amount >= 0 then happened_at end) over same_order
            when happened_at = happened_at::date then happened_at + interval 1 day - interval 1 microsecond
            else coalesce(happened_at, 'infinity')
        end as event_time,
        case
            when amount < 0 and is_in_order then greatest(amount, least(amount - sum(amount) over purchases_first, 0))
            else amount
        end as amount
    from entries
    window
        purchases_first as (partition by balance_key, order_id order by amount < 0, happened_at, amount rows unbounded preceding),
        same_order as (
            partition by balance_key, order_id order by amount < 0, happened_at, amount
            rows between unbounded preceding and unbounded following
        )
),

summed as (
    select *, row_number() over in_time as step, sum(amount) over (in_time rows unbounded preceding) as balance
    from timed_entries
    window in_time as (
        partition by balance_key order by event_time nulls first, quantity < 0 and not is_in_order, order_id, quantity < 0, quantity, file
    )
)

select * exclude (balance_key, is_in_order, event_time, amount, step, balance) replace (
    case
        when min(quantity) over (backward rows between unbounded preceding and unbounded following) < 0
            then greatest(least(balance - min(balance) over backward, quantity), 0)
        else returned
    end as returned
)
from summed
window backward as (partition by balance_key order by step desc);
