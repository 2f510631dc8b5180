-- The list x + scale × y.
create or replace temp macro cf_add_scaled(x, scale, y) as
list_transform(x, lambda entry, position: entry + scale::float * y[position]);

-- Solves matrix × solution = target for each row of `systems` (system_key, matrix, target) by conjugate gradient. matrix is a
-- list of rows, symmetric and positive definite. Single precision halves the memory and is sufficient for the data. A converged
-- system has step_size 0.
create or replace temp macro cf_solve(systems, iteration_count) as table
with recursive descent as (
    select
        system_key,
        0 as iteration,
        list_transform(target, lambda entry: entry * 0) as solution,
        target as residual,
        target as direction
    from query_table(systems)

    union all

    select
        system_key,
        iteration + 1,
        cf_add_scaled(solution, step_size, direction),
        next_residual,
        cf_add_scaled(next_residual, list_inner_product(next_residual, next_residual) / residual_norm, direction)
    from (
        select *, cf_add_scaled(residual, -step_size, matrix_direction) as next_residual
        from (
            select
                *,
                case when residual_norm > 1e-30 then residual_norm / list_inner_product(direction, matrix_direction) else 0 end as step_size
            from (
                select
                    descent.*,
                    greatest(list_inner_product(descent.residual, descent.residual), 1e-30) as residual_norm,
                    list_transform(
                        system.matrix, lambda matrix_row: list_inner_product(matrix_row, descent.direction)
                    ) as matrix_direction
                from query_table(systems) as system
                inner join descent on system.system_key = descent.system_key
                where descent.iteration < iteration_count
            )
        )
    )
)

select system_key, solution from descent where iteration = iteration_count;
