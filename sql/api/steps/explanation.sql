-- One row per term in the score of the movie in `cf_target`, for the one list in `history`. The base score, a rule's boost
-- and the impression penalty are terms too. A movie with no terms gets one row that says so.
create or replace macro cf_internal.explanation() as table
with movie as materialized (
    select catalog.* replace (cf_target.movie_id as movie_id), pow(raters + 1, -options.novelty) as novelty_factor
    from cf_target
    left join catalog on cf_target.movie_id = catalog.movie_id
    cross join options
),

movie_terms as materialized (
    select
        case when is_content_based then 'alike' else kind end as kind,
        source_id,
        cf_internal.reason(source, is_content_based) as source,
        rating,
        case when terms.kind = 'user' then item_weight else source_weight end as preference,
        case when terms.kind = 'user' then source_weight else item_weight * boost end as weight,
        cf_internal.normalized_total(contribution, sum(divisor) over ()) * boost * novelty_factor as contribution
    from terms
    inner join movie using (item)
    where terms.contribution is not null
    qualify coalesce(sum(divisor) over () > 0, true)
),

with_base as materialized (
    from movie_terms
    union all by name
    select
        coalesce(fallback_kind, 'popular') as kind,
        case
            when fallback_kind = 'trending' and base > 0 then 'liked lately'
            when base_support = 0 and base > 0 then 'liked by many'
            when base_support > 0 then format('liked by {} users', base_support)
            else 'no evidence either way'
        end as source,
        case when item is null then 0 else base * novelty_factor end as contribution
    from movie
    where base > 0 or not exists (from movie_terms)
),

with_rules as materialized (
    from with_base
    union all by name
    select
        'rule' as kind,
        concat_ws(
            ', ',
            case when factor <> 1 then format('boosted × {:g}', factor) end,
            case when is_hidden then 'never listed' when pin is not null then 'pinned at ' || pin end
        ) || ' by a rule' as source,
        (factor - 1) * (select cf_internal.exact_sum(contribution) from with_base) as contribution
    from movie
    where factor <> 1 or is_hidden or pin is not null
),

with_impressions as (
    from with_rules
    union all by name
    select
        'shown' as kind, format('shown {:g} times with no response', times) as source,
        cf_internal.impression_penalty(subtotal, impression_decay) - subtotal as contribution
    from history
    inner join movie using (movie_id)
    cross join (select cf_internal.exact_sum(contribution) as subtotal from with_rules)
    where impression_decay is not null
    -- This reads the history, so that an unknown user is an error even with a method whose terms do not read it.
    union all by name
    select null as kind from history having count(user_id) < 0
)

select
    *, round(1e11 * (sum(contribution::decimal(38, 18)) over ())::double) / 1e11 as score,
    (select any_value(method) from catalog) as method
from with_impressions;
