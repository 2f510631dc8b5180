-- The step `cf_requests` for one basket.
create or replace macro cf_internal.basket_request(movies, who, include_seen, by_id, lenient) as table
select
    0 as list_key, coalesce(list(movie_id order by position), []) as source_ids,
    (from cf_internal.user_excluded_items(who, include_seen)) as denied
from cf_internal.resolve_movies(
    coalesce(cf_internal.movie_names(movies), [null]), 'if all', case when lenient::boolean then 'any' else 'none' end, by_id,
    'movies'
);

-- The step `ranked` for baskets: the movies that co-occur with each list's source items in `cf_requests`.
-- views/base/baskets.sql defines a basket.
create or replace macro cf_internal.basket_rows() as table
-- With n(x) as the baskets that have x, N as all baskets, and "any" as any of the list's movies:
--
--   support = n(any and t)     confidence = support / n(any)     lift = confidence / (n(t) / N)
--   score = Σ (n(i and t) − n(i) n(t) / N) / √(n(i) n(t)) × n(i and t) / (n(i and t) + 5)     over its movies i
--
-- Subtracting the co-occurrences expected by chance discounts bestsellers, and the last factor shrinks low counts.
with cart as materialized (
    select (row_number() over ())::integer as line, list_key, movie_id as source_id, label, size as source_size, baskets
    from (select list_key, unnest(list_distinct(source_ids)) as movie_id from cf_requests)
    inner join cf_internal.cached_basket_items using (movie_id)
    inner join catalog using (movie_id)
    where not is_ignored
),

-- The contents of each line's baskets. is_first marks one line in each basket, so that the basket counts once toward support.
basket_contents as materialized (
    select line, list_key, is_first, count(*) as baskets, flatten(list(items)) as items
    from cf_internal.cached_baskets
    inner join (
        select *, row_number() over (partition by list_key, basket) = 1 as is_first
        from (select line, list_key, unnest(baskets) as basket from cart)
    ) using (basket)
    group by line, list_key, is_first
),

pair_terms as materialized (
    select
        line, list_key, item, support_count,
        (co_occurrences - source_size * size / all_baskets) / sqrt(source_size * size)
        * co_occurrences / (co_occurrences + 5) as contribution
    from (
        select line, item, count(*) as co_occurrences, count(first_line) as support_count
        from (select line, case when is_first then line end as first_line, unnest(items) as item from basket_contents)
        group by line, item
    )
    inner join (select line, list_key, source_size from cart) using (line)
    inner join cf_internal.cached_basket_items using (item)
),

movies as (
    select coalesce(other.item, -likes_rank)::integer as item, catalog.* exclude (item), size, all_baskets, counted_in
    from catalog
    left join cf_internal.cached_basket_items as other using (movie_id)
    where is_eligible
),

totals as (
    select list_key, item, sum(cf_internal.exact_term(contribution)) as total, sum(support_count)::bigint as support
    from (
        select list_key, item, contribution, support_count from pair_terms
        union all
        select list_key, item, null, null from cf_requests, movies where pin is not null
    )
    group by list_key, item
),

-- In a dated log, inactive movies are penalized.
top_entries as (
    select
        list_key, unnest(min((-cf_internal.inactivity_penalty(total * discount, recent_activity), -support, id_order, item), n)) as entry
    from totals
    inner join movies using (item)
    inner join cf_requests using (list_key)
    cross join (select n, min_support from options)
    where not list_contains(source_ids, movie_id) and not list_contains(denied, movie_id)
        and (support >= min_support or pin is not null)
    group by list_key, pin
),

explained_entries as (
    select
        top_entries.*, min_by(label, (-contribution, source_id), 3) as because,
        min_by(source_id, (-contribution, source_id), 3) as because_ids
    from top_entries
    left join pair_terms on top_entries.list_key = pair_terms.list_key and entry[4] = pair_terms.item
    left join cart using (line)
    group by all
)

select
    list_key, row_number() over (partition by list_key order by entry) as rank, movie_id, title, year, genres,
    0 - entry[1] as score,
    coalesce(-entry[2], 0) as support, -entry[2] / source_basket_count as confidence, confidence * all_baskets / size as lift,
    case when entry[2] is not null then counted_in end as counted_in, coalesce(because, []) as because, 'basket' as method,
    coalesce(because_ids, []) as because_ids, pin, entry as sort_key, 0 as reranked_position, item, null::double as estimate,
    null::bigint as evidence
from explained_entries
inner join movies on entry[4] = item
left join (
    select list_key, sum(baskets) as source_basket_count from basket_contents where is_first group by list_key
) using (list_key)
union all by name
from cf_internal.ratings_guard;
