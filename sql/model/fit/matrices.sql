-- The movie_key range of each block. A movie's cost is its pair count plus its cell count in all systems.
create or replace temp macro cf_block_ranges() as table
with costs as (
    select movie_key, count(*) as cost from cf_pairs group by movie_key
    union all
    select unnest(neighbor_keys), generate_subscripts(neighbor_keys, 1) from cf_neighborhoods
),

movie_blocks as (
    select movie_key, sum(sum(cost)) over (order by movie_key) // getvariable('block_cells') as block from costs group by movie_key
)

select min(movie_key) as first_key, max(movie_key) as last_key
from movie_blocks
group by block
order by block;

-- The system of a movie with neighbors N has the matrix G[N, N], which is symmetric with a unit diagonal, so only its lower
-- triangle is looked up. This inserts one block's rows into every matrix that contains them, so each pair is read once in total.
create temp table if not exists cf_matrix_rows (system_key integer, position integer, entries float[]);

insert into cf_matrix_rows
-- The window function is an optimization: it distributes rows over all threads and gives each movie's rows cache locality.
with equations as (
    select *, row_number() over (partition by row_key) as row_index
    from (
        select movie_key as system_key, neighbor_keys, unnest(neighbor_keys) as row_key, generate_subscripts(neighbor_keys, 1) as position
        from cf_neighborhoods
    )
    where row_key between getvariable('first_key') and getvariable('last_key')
),

cells as (
    select system_key, position, row_key, unnest(neighbor_keys[:position]) as column_key, unnest(range(0, 4 * position, 4)) as sort_offset
    from equations
    where row_index > 0
),

lookup as (
    select (movie_key::bigint << 32) + other_key as pair_key, least(greatest(product, -1), 1) as product
    from cf_pairs
    where movie_key between getvariable('first_key') and getvariable('last_key') and abs(product) >= getvariable('min_product')
)

-- An ordered list() would cost five times the rest of this statement. Entries are in [-1, 1], so adding 4 × the column index
-- makes list_sort order them by column.
select system_key, position, list_transform(
    list_sort(list(sort_offset::double + coalesce(lookup.product, (row_key = column_key)::float)::double)),
    lambda entry, column_number: (entry - 4 * (column_number - 1))::float
)
from cells
left join lookup on (row_key::bigint << 32) + column_key = lookup.pair_key
group by system_key, position;
