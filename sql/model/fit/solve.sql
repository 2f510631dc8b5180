-- The movie_key range of each block.
create or replace temp macro cf_block_ranges() as table
with movie_blocks as (
    select movie_key, sum(len(neighbor_keys) * len(neighbor_keys)) over (order by movie_key) // getvariable('block_cells') as block
    from cf_neighborhoods
)

select min(movie_key) as first_key, max(movie_key) as last_key
from movie_blocks
group by block
order by block;

-- One row per movie of a block: the system (G[N, N] + penalty) w = target for its neighbors N, from the lower triangle that
-- matrices.sql looked up. It is scaled to a unit diagonal for fast convergence. `half` (0 or 1) selects alternate movies.
create or replace temp macro cf_systems(half) as table
with block as not materialized (
    select movie_key as system_key, len(neighbor_keys) as size, target
    from cf_neighborhoods
    where movie_key between getvariable('first_key') and getvariable('last_key') and movie_key // getvariable('partition_count') % 2 = half
),

triangles as (
    select system_key, flatten(list_select(list(entries), list_grade_up(list(position)))) as triangle
    from cf_matrix_rows
    where system_key between getvariable('first_key') and getvariable('last_key')
        and system_key // getvariable('partition_count') % 2 = half
    group by system_key
),

-- For each matrix size, the index of each cell in the flattened triangle.
layouts as (
    select size, [
        [(greatest(i, j) * (greatest(i, j) - 1) // 2 + least(i, j)) for j in generate_series(1, size)] for i in generate_series(1, size)
    ] as cell_indexes
    from (select distinct size from block)
)

select system_key, [list_select(triangle, row_indexes) for row_indexes in cell_indexes] as matrix, target
from triangles
inner join block using (system_key)
inner join layouts using (size);

-- Solves one block's systems and undoes the scaling. Negative weights are dropped: they do not improve accuracy, and without them
-- liking a movie can only raise its neighbors' scores.
create temp table if not exists cf_solved_weights (movie_key integer, neighbor_key integer, weight double);

insert into cf_solved_weights
-- DuckDB would solve all systems on one thread. Two materialized halves get one thread each.
with even_systems as materialized (from cf_systems(0)),
odd_systems as materialized (from cf_systems(1)),

solver_results as (
    from cf_solve('even_systems', cf_setting('model_solver_steps')::integer)
    union all
    from cf_solve('odd_systems', cf_setting('model_solver_steps')::integer)
),

solutions as (
    select
        neighborhood.*,
        solver_result.solution,
        -- The neighbors in far_keys are not in the system. Their weights are approximated as target × weight_ratio, which is
        -- Σ weight / Σ target over the lower-ranked half of the neighbors that are.
        list_grade_up(neighborhood.ranks)[len(neighborhood.ranks) // 2 + 1:] as outer_half,
        list_sum(list_select(solver_result.solution, outer_half)) / list_sum(list_select(neighborhood.target, outer_half)) as weight_ratio
    from solver_results as solver_result
    inner join cf_neighborhoods as neighborhood on solver_result.system_key = neighborhood.movie_key
    where neighborhood.movie_key between getvariable('first_key') and getvariable('last_key')
),

scaled_weights as (
    select movie_key, unnest(neighbor_keys) as neighbor_key, unnest(solution) as scaled_weight from solutions
    union all
    select movie_key, unnest(far_keys), weight_ratio * unnest(far_target) from solutions
)

select scaled_weights.movie_key, scaled_weights.neighbor_key, scaled_weights.scaled_weight * lhs.norm / rhs.norm
from scaled_weights
inner join cf_diagonals as lhs on scaled_weights.movie_key = lhs.movie_key
inner join cf_diagonals as rhs on scaled_weights.neighbor_key = rhs.movie_key
where scaled_weights.scaled_weight > 0 and isfinite(scaled_weights.scaled_weight);
