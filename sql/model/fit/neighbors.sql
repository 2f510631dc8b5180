-- The movie_key range of each block. DuckDB cannot spill the top-k aggregates below to disk.
create or replace temp macro cf_block_ranges() as table
select min(movie_key) as first_key, max(movie_key) as last_key
from cf_diagonals
group by movie_key // (getvariable('block_movies') * getvariable('partition_count'))
order by first_key;

-- Inserts one block's neighbors for rating prediction: the highest shrunk cosines in H.
create temp table if not exists cf_residual_weights (movie_key integer, neighbor_key integer, weight double);

insert into cf_residual_weights
with symmetric_pairs as (
    select movie_key, other_key, residual as similarity from cf_pairs
    union all
    select other_key, movie_key, residual from cf_pairs
),

nearest_neighbors as (
    select
        movie_key,
        max_by(other_key, cf_sort_key(similarity, other_key), cf_setting('model_residual_neighbors')::integer) as keys,
        max(similarity, cf_setting('model_residual_neighbors')::integer) as similarities
    from symmetric_pairs
    where
        similarity >= getvariable('min_residual_similarity')
        and movie_key between getvariable('first_key') and getvariable('last_key')
        and cf_is_in_partition(movie_key)
    group by movie_key
)

select movie_key, unnest(keys) as neighbor_key, pow(unnest(similarities), getvariable('residual_sharpness')) as weight
from nearest_neighbors;

-- Inserts one block's regression neighbors, in key order, and the right-hand side (target). In ordered data the target counts
-- earlier interactions in full, and later ones times model_hindsight. ranks holds each neighbor's similarity rank. far_keys are
-- the next nearest neighbors, which are not solved for.
create temp table if not exists cf_neighborhoods (
    movie_key integer, ranks bigint[], neighbor_keys integer[], target float[], far_keys integer[], far_target float[]
);

insert into cf_neighborhoods
with symmetric_pairs as (
    select movie_key, other_key, product, lead from cf_pairs
    union all
    select other_key, movie_key, product, -lead from cf_pairs
),

targets as (
    select
        movie_key,
        other_key,
        case
            when getvariable('is_ordered') then product + lead + cf_setting('model_hindsight') * (product - lead)
            else product
        end::float as target
    from symmetric_pairs
    where
        product >= getvariable('min_product')
        and movie_key between getvariable('first_key') and getvariable('last_key')
        and cf_is_in_partition(movie_key)
),

nearest_neighbors as (
    select
        targets.movie_key,
        any_value(lhs.neighbors) as size,
        max_by(
            targets.other_key,
            cf_sort_key(targets.target * rhs.norm / rhs.popularity_penalty, targets.other_key),
            lhs.candidate_count
        ) as keys,
        max_by(
            targets.target,
            cf_sort_key(targets.target * rhs.norm / rhs.popularity_penalty, targets.other_key),
            lhs.candidate_count
        ) as target
    from targets
    inner join cf_diagonals as lhs on targets.movie_key = lhs.movie_key
    inner join cf_diagonals as rhs on targets.other_key = rhs.movie_key
    where targets.target > 0
    group by targets.movie_key
)

select
    movie_key,
    list_grade_up(keys[:size]) as ranks,
    list_select(keys, ranks) as neighbor_keys,
    list_select(nearest_neighbors.target, ranks) as target,
    keys[size + 1:] as far_keys,
    nearest_neighbors.target[size + 1:] as far_target
from nearest_neighbors;
