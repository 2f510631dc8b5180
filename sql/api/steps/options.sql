create or replace macro cf_internal.raise_no_model() as
cf_internal.raise_error('no_model', 'No model is built yet.', hint := 'Run: cfduck build');

-- The step `options`: one row with the query's validated options and their defaults. length is the number of rows requested.
-- n is the number to rank, which is larger if they are to be reranked.
create or replace macro cf_internal.options(
    method, n := null, min_support := null, include_seen := null, novelty := null, recency := null, trend := null,
    measure := null, candidates := null, neighbors := null, min_overlap := null, min_similarity := null, shrinkage := null,
    diversity := null, max_per := null, order_by := null, sink_shown := null
) as table
with arguments as (
    select
        cf_internal.check_minimum('n', n::bigint, 1) as n,
        cf_internal.check_range('novelty', novelty::double, 0, 1) as novelty,
        cf_internal.check_range('recency', recency::double, 0, 4) as recency,
        cf_internal.check_range('trend', trend::double, 0, 10) as trend,
        min_support::bigint as min_support, (include_seen::boolean or method = 'again') is true as include_seen,
        concat(candidates, neighbors, min_overlap, min_similarity) <> '' as has_cutoffs,
        diversity::double as diversity, max_per as max_per,
        cf_internal.check_choice('order_by', order_by::varchar, ['score', 'predicted']) as order_by,
        sink_shown::boolean is not false as sink_shown,
        case when lower(order_by::varchar) = 'predicted' or max_per is not null then 2000 when diversity > 0 then 200 else 0 end
            as extra_rows
    where case
        when method = 'learned' and cf_internal.model_kind() = 'absent' then cf_internal.raise_no_model()
        when contains('learned popular trending again', method)
            and concat(measure, candidates, neighbors, min_overlap, min_similarity, shrinkage) <> ''
            then cf_internal.raise_error(
                'conflicting_options', concat('method "', method, '" has no measure or neighbor cut-offs. Use user or item.'),
                'method', method
            )
        else true
    end
)

select
    arguments.* exclude (extra_rows, sink_shown) replace (
        least(coalesce(arguments.n, setting['n']::bigint) + arguments.extra_rows, 999999) as n,
        coalesce(arguments.min_support, setting['min_support']::bigint) as min_support,
        coalesce(arguments.novelty, setting['novelty']::double) as novelty,
        case when scale.is_dated then coalesce(arguments.recency, setting['recency']::double, scale.recency) else 0 end as recency,
        coalesce(arguments.trend, setting['trend']::double) as trend
    ),
    coalesce(arguments.n, setting['n']::bigint) as length,
    setting['neutral_margin']::double as margin,
    setting['faintest_age']::double as faintest_age,
    case when arguments.sink_shown then setting['shown_free']::double end as shown_free,
    setting['shown_limit']::double as shown_limit,
    setting['purchases']::double > 0 as has_purchases,
    scale.low, scale.high, scale.curve
from arguments, cf_internal.config, cf_internal.cached_scale as scale;

-- The step `rating_scale`. Methods with no model read the current scale, not the one that the last build stored.
create or replace macro cf_internal.live_scale(scale_table := 'cf_internal.scale') as table
from query_table(scale_table);

-- The step `cutoffs`: one row with the limits of a neighbor search. Each defaults to the setting that starts with the
-- method's name. Absent or constant ratings have no correlation, so the default measure is then the cosine of preferences,
-- or Jaccard. For similar movies, the defaults remove nothing before the filters, and include negative similarities. A list
-- of n similar users needs n neighbors.
create or replace macro cf_internal.cutoffs(
    method, query_type := null, n := null, measure := null, candidates := null, neighbors := null, min_overlap := null,
    min_similarity := null, shrinkage := null
) as table
with arguments as (
    select
        measure::varchar as measure, min_overlap::bigint as min_overlap, shrinkage::double as shrinkage,
        query_type in ('similar_movies', 'similar_all') as is_unlimited,
        coalesce(candidates::bigint, case when is_unlimited then 1000000000 end) as candidates,
        coalesce(
            neighbors::bigint, case when is_unlimited then 1000000000 when query_type = 'similar_users' then n::bigint end
        ) as neighbors,
        coalesce(min_similarity::double, case when is_unlimited then -1 end) as min_similarity
)

select
    cf_internal.check_choice('measure', coalesce(
        arguments.measure, case when scale.low = scale.high then 'jaccard' else setting[method || '_measure'] end
    ), ['pearson', 'cosine', 'euclidean', 'jaccard']) as rated_measure,
    coalesce(lower(arguments.measure), 'cosine') as unrated_measure,
    coalesce(arguments.min_overlap, setting[method || '_min_overlap']::bigint) as rated_overlap,
    coalesce(arguments.min_overlap, 1) as unrated_overlap,
    cf_internal.check_minimum(
        'candidates', coalesce(arguments.candidates, setting[method || '_candidates']::bigint), 1
    ) as candidates,
    cf_internal.check_minimum('neighbors', coalesce(arguments.neighbors, setting[method || '_neighbors']::bigint), 1) as neighbors,
    coalesce(arguments.min_similarity, setting[method || '_min_similarity']::double) as min_similarity,
    cf_internal.check_minimum('shrinkage', coalesce(arguments.shrinkage, setting[method || '_shrinkage']::double), 0) as shrinkage,
    setting['item_max_voters']::bigint as max_sources,
    setting['item_max_pairs']::bigint as max_pairs,
    setting['item_longest_history']::bigint as max_history,
    scale.is_implicit
from arguments, cf_internal.config, rating_scale as scale, (select count(*) from cf_internal.ratings_guard);
