-- The movie_key range of each block. A movie is dense if it probably co-occurs with a large share of the movies with lower
-- keys. A dense block is narrow enough for DuckDB to aggregate in an array instead of a hash table, so it narrows as keys grow.
create or replace temp macro cf_block_ranges() as table
-- The mean number of rows that a row is paired with.
with average as (
    select ceil(avg(least(history_length, if(getvariable('is_ordered'), cf_setting('model_window'), getvariable('max_segment_length')))))::bigint as partners
    from cf_segments
),

movie_blocks as (
    select
        movie_key,
        coalesce(partners, 1) as partners,
        movie_key < least(getvariable('dense_movies'), partners * preference_count) as is_dense,
        movie_key - movie_key % (getvariable('dense_block_width') >> least(movie_key // 8000, 2)) as dense_block_start,
        sum(preference_count) over (order by movie_key desc) // getvariable('chunk_count') as cumulative_rows
    from cf_movies, average
    where preference_count > 0
)

select min(movie_key) as first_key, max(movie_key) as last_key
from movie_blocks
group by
    is_dense,
    case when is_dense then dense_block_start end,
    cumulative_rows // case
        when is_dense then getvariable('max_block_rows')
        else least(greatest(getvariable('block_pairs') // partners, getvariable('preference_count') // 50), getvariable('max_block_rows'))
    end
order by first_key;

-- Sums for each movie of one block and each movie with a lower key: product (of strengths) and residual (of residuals).
-- In ordered data the two are in separate rows, and:
--   product    includes only pairs within the window, each weighted by gap^−0.25 / 2
--   lead       is product with a sign: + if movie_key came later, − if earlier, 0 if simultaneous
--   residual   counts pairs within close_gap double, because a user's rating bias is autocorrelated
create or replace temp view cf_pair_sums as
with block as not materialized (
    from cf_segments where movie_key between getvariable('first_key') and getvariable('last_key')
),

-- A row's window lies within its span and the two adjacent spans.
window_spans as (
    select
        movie_key,
        position,
        event_time,
        strength * (0.5 / getvariable('gap_steps')) as strength,
        greatest(position - cf_setting('model_window')::integer, 0) as first_position,
        least(position + cf_setting('model_window')::integer, history_length - 1) as last_position,
        span_key - position // cf_setting('model_window')::integer + unnest(generate_series(
            first_position // cf_setting('model_window')::integer, last_position // cf_setting('model_window')::integer
        )) as span_key
    from block
),

window_pairs as (
    select
        lhs.movie_key,
        rhs.movie_key as other_key,
        lhs.strength * rhs.strength * getvariable('gap_weights')[abs(lhs.position - rhs.position)] as product,
        sign(lhs.event_time - rhs.event_time) as direction
    from cf_segments as rhs
    inner join window_spans as lhs
        on rhs.span_key = lhs.span_key
        and rhs.movie_key < lhs.movie_key
        and rhs.position between lhs.first_position and lhs.last_position
    where rhs.movie_key < getvariable('last_key')
),

-- In a long history, residuals near zero would make half of the pairs, and add little to the sums.
large_residuals as not materialized (
    from cf_segments
    where abs(residual) > if(history_length > cf_setting('model_short_history'), getvariable('min_paired_residual'), 0)
),

ordered_sums as (
    select movie_key, other_key, sum(product) as product, sum(direction * product) as lead, 0::double as residual
    from window_pairs
    group by movie_key, other_key
    union all
    select
        lhs.movie_key,
        rhs.movie_key,
        0,
        0,
        sum(
            lhs.residual * rhs.residual
            * (1 + (abs(lhs.position - rhs.position) <= getvariable('close_gap'))::float)
        )
    from large_residuals as rhs
    inner join large_residuals as lhs on rhs.segment_key = lhs.segment_key and rhs.movie_key < lhs.movie_key
    where
        lhs.movie_key between getvariable('first_key') and getvariable('last_key')
        and rhs.movie_key < getvariable('last_key')
        and getvariable('has_residuals')
    group by lhs.movie_key, rhs.movie_key
),

unordered_sums as (
    select
        lhs.movie_key,
        rhs.movie_key as other_key,
        sum(lhs.strength * rhs.strength) as product,
        0::double as lead,
        if(getvariable('has_residuals'), sum(lhs.residual * rhs.residual), 0) as residual
    from cf_segments as rhs
    inner join block as lhs on rhs.segment_key = lhs.segment_key and rhs.movie_key < lhs.movie_key
    where rhs.movie_key < getvariable('last_key')
    group by lhs.movie_key, rhs.movie_key
)

from query_table(if(getvariable('is_ordered'), 'ordered_sums', 'unordered_sums'));
