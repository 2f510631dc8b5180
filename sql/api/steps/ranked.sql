-- Applies impression_decay to a score. The 1e-9 ranks a movie that has decayed to 0 below those that have no score.
create or replace macro cf_internal.impression_penalty(score, impression_decay) as
coalesce(round(1e11 * (score - greatest(score, 0) * (1 - impression_decay) - 1e-9)) / 1e11, score);

-- The sum of a movie's terms, divided by the sum of their divisors if they have any. NULL if that sum is not positive.
create or replace macro cf_internal.normalized_total(total, divisor) as
case when divisor is null or total = '-infinity' then total when divisor > 0 then total / divisor end;

-- The label of a term's source in a reason.
create or replace macro cf_internal.reason(source, is_content_based) as
case when is_content_based then 'likeness to ' || source else source end;

-- The step `item_totals`: the sum of the terms for each list and movie.
create or replace macro cf_internal.item_totals(method) as table
-- The fallback items, which have the highest base and fill a short list: n, plus one for each movie that may be excluded or
-- have a negative score.
with fallback_items as (
    select list_key, item
    from (
        select list_key, unnest(range(max(n) + count(*) + 1)) as fallback_rank
        from (select list_key, n from history union all select list_key, 0 from terms where contribution < 0)
        group by list_key
    )
    inner join catalog using (fallback_rank)
),

-- An excluded movie has a term of minus infinity.
sums as (
    select
        list_key, item, sum(contribution) as total, sum(divisor) as divisor, count(contribution) as support,
        min(impression_decay) as impression_decay
    from (
        select list_key, item, contribution, divisor, null::double as impression_decay from terms
        union all
        select list_key, item, case when is_excluded then '-infinity'::double end, null, impression_decay from history
        union all
        select list_key, item, null, null, null from fallback_items
    )
    group by list_key, item
)

-- Only textbook has divisors, so no other method computes their sum.
select
    list_key, item, impression_decay,
    case when method = 'textbook' then cf_internal.normalized_total(total, divisor) else total end as total,
    case when method = 'textbook' and divisor <= 0 then 0 else support end as support
from sums;

-- The step `top_items`: each list's best n movies by its `terms`, and the best n for each position that is pinned.
-- entry is (−score, −support, tie-breaker, item), and orders a list. rank does too, unless something is pinned.
create or replace macro cf_internal.top_items() as table
-- Scores are rounded, so that mathematically equal ones tie. Ties are broken by support, and then by id.
select
    list_key, unnest(min((-cf_internal.impression_penalty(score, impression_decay), -support, tie_breaker, item), n)) as entry,
    unnest(range(1, least(count(*), any_value(n)) + 1)) as rank
from (
    select
        list_key, item, pin, n, support, impression_decay,
        case when total is null then popularity_rank else id_order end as tie_breaker,
        coalesce(round(1e11 * discount * cf_internal.score(boost, total, coalesce(base, 0))) / 1e11, discount * base) as score
    from item_totals
    inner join catalog using (item)
    cross join options
    where is_eligible and case
        when total is null then fallback_rank is not null
        else total > '-infinity' and (support >= min_support or pin is not null)
    end
)
group by list_key, pin;

-- The step `ranked`: those rows with their titles and reasons.
create or replace macro cf_internal.ranked() as table
-- The reasons are the three largest terms. A method with no model predicts the weighted mean of its terms' ratings.
with explained_items as (
    select
        list_key, item, cf_internal.weighted_mean(similarity, rating) as mean_rating,
        min_by(
            case when contribution > 0 then cf_internal.reason(source, is_content_based) end, (-contribution, source_id, source), 3
        ) as because,
        min_by(case when contribution > 0 then source_id end, (-contribution, source_id, source), 3) as because_ids
    from terms
    inner join (select list_key, entry[4] as item from top_items) using (list_key, item)
    group by list_key, item
)

select
    best.list_key, rank, movie_id, title, year, genres,
    0 - entry[1] as score, mean_rating as predicted_rating, greatest(-entry[2], base_support) as support,
    case when entry[2] = 0 then coalesce(fallback_kind, method) else method end as method,
    coalesce(because, []) as because, coalesce(because_ids, []) as because_ids,
    pin, entry as sort_key, 0 as reranked_position, catalog.item, mean_rating as estimate, support as evidence
from catalog
inner join top_items as best on entry[4] = catalog.item
left join explained_items on best.list_key = explained_items.list_key and entry[4] = explained_items.item;
