-- With `lenient`, a basket with no scored row gets the recommendations for an anonymous user who has its movies.

-- The step `fallback_requests`: the requests with no scored row. A call with min_support gets no fallback.
create or replace macro cf_internal.unscored_requests(previous, lenient, min_support) as table
select request.*
from cf_requests as request
left join (select distinct list_key from query_table(previous) where score is not null) as scored
    on request.list_key = scored.list_key
where scored.list_key is null and lenient::boolean and min_support is null;

-- The interactions of those requests, for history.sql.
create or replace macro cf_internal.fallback_rows(requests := 'fallback_requests') as table
with request_items as (
    select list_key, 'profile' as role, unnest(source_ids || [null]) as movie_id, unnest(range(1, len(source_ids) + 1)) as position
    from query_table(requests)
    union all
    select list_key, 'denied', unnest(denied), 0 from query_table(requests)
)

from cf_internal.request_item_rows('request_items');

-- The rows of `scored`, with those of `fallback` for those requests. The first overload serves calls without `lenient`.
create or replace macro cf_internal.with_fallback(scored, lenient "NULL") as table (
    from query_table(scored) where lenient is null
), (scored, lenient) as table (
    select entry.*
    from query_table(scored) as entry
    left join fallback_requests as replaced on entry.list_key = replaced.list_key
    where replaced.list_key is null
    union all by name
    select * exclude (predicted_rating) replace (0::bigint as support) from fallback
);
