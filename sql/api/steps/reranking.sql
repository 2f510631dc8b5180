-- Reranking: selects the rows of each list from a longer ranking, for order_by, max_per and diversity.
-- `ranked` has list_key, sort_key, movie_id, score and pin; and estimate and evidence, which may be NULL.

-- With order_by = 'predicted', relevance is the estimate minus a quarter of the scale over √(1 + evidence), so that a movie
-- with a few high ratings does not rank first. Otherwise it is the logarithm of the score.
create or replace macro cf_internal.relevance_order(ranked) as table
with with_relevance as (
    select
        entry.list_key,
        entry.movie_id,
        entry.sort_key,
        options.order_by = 'predicted' as by_prediction,
        case
            when by_prediction and not scale.has_ratings
                then cf_internal.raise_error(
                    'no_ratings', 'order_by predicted needs ratings, and this data has none.', 'order_by', 'predicted'
                )
            when by_prediction
                then 8 * (entry.estimate / nullif(scale.high - scale.low, 0) - 0.25 / sqrt(1 + entry.evidence))
            when entry.score > 0 then ln(entry.score)
        end as relevance
    from query_table(ranked) as entry, options, cf_internal.cached_scale as scale
)

select
    list_key,
    movie_id,
    relevance,
    row_number() over (partition by list_key order by case when by_prediction then relevance end desc, sort_key) as rank
from with_relevance;

-- Removes the rows that exceed a max_per limit for their value of an attribute or genre.
create or replace macro cf_internal.within_group_limits(ordered) as table
with caps as materialized (
    select name, cf_internal.check_minimum('max_per', value::bigint, 1) as max_rows
    from cf_internal.attribute_values((select options.max_per from options), 'max_per', extra_names := ['genre'])
),

item_descriptors as (
    select movie_id, name, lower(value) as value from cf_internal.all_attributes
    union
    select movie_id, 'genre', lower(unnest(genres)) from cf_internal.all_movies
),

excess as (
    select entry.list_key, entry.movie_id
    from query_table(ordered) as entry
    inner join item_descriptors on entry.movie_id = item_descriptors.movie_id
    inner join caps on item_descriptors.name = caps.name
    qualify row_number() over (
        partition by entry.list_key, item_descriptors.name, item_descriptors.value order by entry.rank
    ) > caps.max_rows
)

select entry.* replace (row_number() over (partition by entry.list_key order by entry.rank) as rank)
from query_table(ordered) as entry
left join excess on entry.list_key = excess.list_key and entry.movie_id = excess.movie_id
where excess.movie_id is null;

-- Greedy diversification: repeatedly select the row with the greatest (1 − diversity) × relevance − diversity × 2 × Σ
-- similarity², summed over the rows already selected. The pool is the first 10 n rows, at most n + 200. Rows with NULL
-- relevance come last.
create or replace macro cf_internal.diversified(ordered, variety "NULL") as table (
    from query_table(ordered) where variety is null
), (ordered, variety) as table (
    with recursive pool as materialized (
        select entry.*, options.length, cf_internal.check_range('diversity', options.diversity, 0, 1) as diversity
        from query_table(ordered) as entry, options
        where entry.rank <= least(10 * options.length, options.length + 200)
    ),

    pool_pairs as materialized (
        select distinct subject.movie_id as id, other.movie_id as other_id
        from pool as subject
        inner join pool as other on subject.list_key = other.list_key and subject.movie_id <> other.movie_id
    ),

    similarities as materialized (
        from cf_internal.content_similarity('pool_pairs')
    ),

    rounds as (
        select *, 1 as round, 0::double as redundancy, first(movie_id) over (partition by list_key order by rank) as selected_id
        from pool
        union all
        select *, first(movie_id) over (
            partition by list_key
            order by case when diversity > 0 then (1 - diversity) * relevance - diversity * 2 * redundancy end desc, rank
        )
        from (
            select rounds.* exclude (selected_id) replace (
                rounds.round + 1 as round, rounds.redundancy + pow(coalesce(similarities.content_similarity, 0), 2) as redundancy
            )
            from rounds
            left join similarities on rounds.selected_id = similarities.id and rounds.movie_id = similarities.other_id
            where rounds.movie_id <> rounds.selected_id and rounds.round < rounds.length
        )
    )

    select list_key, movie_id, round::bigint as rank from rounds where movie_id = selected_id
);

-- The rows of `previous` that order_by, max_per and diversity select, in their new order. A pinned row is retained, with a
-- NULL reranked_position if it was not selected. The first overload serves calls with none of these options.
create or replace macro cf_internal.reranked(previous, diversity "NULL", max_per "NULL", order_by "NULL") as table (
    from query_table(previous) where concat(diversity, max_per, order_by) = ''
), (previous, diversity, max_per, order_by) as table (
    with in_order as materialized (
        from cf_internal.relevance_order(previous)
    ),

    within_caps as materialized (
        from cf_internal.within_group_limits('in_order')
    )

    select entry.* replace (choice.rank as rank, choice.rank as reranked_position)
    from query_table(previous) as entry
    left join cf_internal.diversified('within_caps', diversity) as choice
        on entry.list_key = choice.list_key and entry.movie_id = choice.movie_id
    where choice.rank <= (select length from options) or entry.pin is not null
);
