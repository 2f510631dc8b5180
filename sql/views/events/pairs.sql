-- One row per pair in `pair_lines`: its row of ratings, if has_ratings_row, and its row of cf_internal.stored_event_sums. `pair_lines` must
-- have all the data of those pairs, with the columns that lines.sql describes:
--   their events, as with_returns produces them;
--   their superseded events, with is_valid false;
--   their stored and new ratings, with a NULL kind.
-- A pair with no rating has a row in ratings once an event counts, with the time of the latest such event. After a return or a
-- changed order, the time reverts to the latest event that still counts, or the row is removed if there is none.
create or replace macro cf_internal.aggregated_pairs(pair_lines) as table
with weighted as (
    select line.*, kinds.is_purchase, kinds.polarity, kinds.event_weight, is_valid and quantity > returned and kinds.event_weight <> 0 as is_counted
    from query_table(pair_lines) as line
    left join cf_internal.event_kinds as kinds on line.kind = kinds.kind
),

summed as (
    select
        user_id,
        movie_id,
        count_if(is_valid)::bigint as lines,
        cf_internal.total_event_weight(
            case when is_counted then event_weight end, quantity - returned, is_purchase, case when is_counted then polarity end, happened_at
        ) as event_weight,
        bool_or(is_counted and is_purchase) as is_bought,
        bool_or(is_counted) is true as has_counted,
        bool_or(quantity < 0 or not is_valid) is true as has_reversal,
        max(case when is_counted then happened_at end) as latest_counted_at,
        max_by(
            case when kind is null or (is_counted and file >= 0) then {'rating': rating, 'rated_at': happened_at} end,
            cf_internal.precedence(rating, happened_at, (file, line))
        ) as best
    from weighted
    group by user_id, movie_id
)

select
    user_id,
    movie_id,
    user_id is not null and best is not null and (best.rating is not null or has_counted or not has_reversal) as has_ratings_row,
    best.rating,
    case when best.rating is null and has_reversal then latest_counted_at else best.rated_at end as rated_at,
    lines,
    event_weight,
    is_bought
from summed;

-- One row per user and movie in events, with all guests as one user: the line count, and the total weight of the events that
-- count, or NULL if none does. Loads and builds store this as cf_internal.stored_event_sums.
create or replace view cf_internal.event_sums as
with pair_lines as (
    select user_id, movie_id, happened_at, kind, quantity, returned, true as is_valid, -1 as file, 0 as line, null::double as rating
    from main.events
)

select user_id, movie_id, lines, event_weight, is_bought from cf_internal.aggregated_pairs('pair_lines');

-- The aggregated_pairs rows of the pairs in `posted`, as they would be after ingestion. A line of `posted` is a rating if it has
-- a rating, an event if it has a kind, or both. Each pair also has its list of events and its impression count.
create or replace macro cf_internal.pairs_with_pending(posted) as table
with pending as materialized (
    select *, false as is_already_loaded, 0::double as returned from query_table(posted)
),

affected_pairs as materialized (
    select distinct user_id, movie_id from pending
),

-- Filter on one column before the join, since only then does DuckDB skip the row groups that cannot match.
stored as (
    select -1 as file, 0 as line, false as is_already_loaded, stored_event.*
    from (
        from cf_internal.all_events where user_id in (select user_id from affected_pairs)
        union all
        from cf_internal.all_events where user_id is null and movie_id in (select movie_id from affected_pairs where user_id is null)
    ) as stored_event
    inner join affected_pairs on stored_event.user_id is not distinct from affected_pairs.user_id and stored_event.movie_id = affected_pairs.movie_id
),

all_lines as materialized (
    select line.* replace (case when meaning = 'return' then -abs(quantity) else quantity end as quantity), meaning
    from (from stored union all by name select * exclude (rating) from pending where kind is not null) as line
    left join cf_internal.default_event_kinds as default_kinds on line.kind = default_kinds.name
),

-- Most pairs have no return and no possible duplicate, so they skip deduplication and the matching of returns.
complex_pairs as (
    select distinct user_id, movie_id, true as is_complex
    from all_lines
    group by user_id, movie_id, kind
    having min(quantity) < 0 or (count(*) > 1 and bool_or(
        file >= 0 and (coalesce(order_id, event_id) is not null or happened_at is distinct from posted_at)
    ))
),

marked as materialized (
    select line.*, is_complex
    from all_lines as line
    left join complex_pairs on line.user_id is not distinct from complex_pairs.user_id and line.movie_id = complex_pairs.movie_id
),

complex_lines as (from marked where is_complex),
distinct_lines as (from cf_internal.without_repeated_ids('complex_lines')),
compared as materialized (from cf_internal.deduplicated_lines('distinct_lines')),
valid_lines as (from compared where is_valid),

net_lines as materialized (
    from cf_internal.with_returns('valid_lines')
    union all by name
    select *, true as is_valid from marked where is_complex is null
),

all_pair_lines as (
    from net_lines
    union all by name
    from compared where not is_valid and meaning = 'purchase' and order_id is not null
    union all by name
    select user_id, movie_id, rating, happened_at, file, line from pending where rating is not null
    union all by name
    select user_id, movie_id, rating, rated_at as happened_at, -1 as file
    from (from cf_internal.all_ratings where user_id in (select user_id from affected_pairs)) inner join affected_pairs using (user_id, movie_id)
),

event_lists as (
    select
        user_id, movie_id,
        list(struct_pack(happened_at, kind, quantity, order_id, returned, event_id, list_id, posted_at, value, currency)) as events,
        sum(case when meaning = 'impression' and cf_internal.is_recent_impression(happened_at) then quantity end) as impressions
    from net_lines
    group by user_id, movie_id
)

select pair.*, event_lists.events, event_lists.impressions
from cf_internal.aggregated_pairs('all_pair_lines') as pair
left join event_lists on pair.user_id is not distinct from event_lists.user_id and pair.movie_id = event_lists.movie_id;

-- Parses `entries`, which has the inbox's events as line and body. Each HTTP request is treated as a separate file.
create or replace macro cf_internal.posted_lines(entries) as table
select
    coalesce(posted_at, 0) as file,
    * replace (
        coalesce(make_timestamp(posted_at), happened_at) as posted_at, coalesce(happened_at, make_timestamp(posted_at)) as happened_at,
        coalesce(quantity, 1) as quantity, upper(currency) as currency
    )
from (
    select line, unnest(from_json(body, '{
        "user_id": "varchar", "movie_id": "varchar", "happened_at": "timestamp", "kind": "varchar", "quantity": "double",
        "order_id": "varchar", "rating": "double", "event_id": "varchar", "list_id": "varchar", "posted_at": "bigint",
        "value": "double", "currency": "varchar"
    }'))
    from query_table(entries)
);

-- Splits `entries_text`, which has one inbox entry per line, into rows.
create or replace macro cf_internal.split_entries(entries_text) as table
select generate_subscripts(bodies, 1) as line, unnest(bodies) as body
from (select string_split(cf_text, chr(10)) as bodies from (select nullif(entries_text, '') as cf_text));
