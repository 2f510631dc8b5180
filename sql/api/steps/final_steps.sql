-- The last steps of every list.

-- The rows of `previous`, with the best pinned movie at each pinned position and the unpinned movies between them.
create or replace macro cf_internal.with_pins(previous) as table
with winning_pins as (
    select entry.* replace (
        case when pin <= length and row_number() over (partition by list_key, pin order by sort_key) = 1 then pin end as pin
    ), length
    from query_table(previous) as entry, options
),

numbered_rows as (
    select *, row_number() over (partition by list_key, pin is null order by pin, reranked_position, sort_key) as group_position
    from winning_pins
    where coalesce(pin, reranked_position) is not null
)

select * exclude (group_position, length) replace (
    row_number() over in_order as rank, case when pin is null then method else 'pinned' end as method
)
from numbered_rows
-- A pinned row follows as many unpinned rows as there are free positions above it.
window in_order as (partition by list_key order by coalesce(pin - group_position + 0.5, group_position), pin)
qualify row_number() over in_order <= numbered_rows.length;

-- The step `attribute_maps`: one row per movie with attributes. Several values are joined by "|". Values over 500 bytes are
-- omitted.
create or replace macro cf_internal.attribute_maps(attributes_table := 'cf_internal.all_attributes') as table
select movie_id, map_from_entries(list_sort(list((name, value)))) as attributes
from (
    select movie_id, name, array_to_string(list_sort(list(value)), '|') as value
    from query_table(attributes_table)
    where strlen(value) <= 500
    group by movie_id, name
)
group by movie_id;

-- The rows of `previous` with their attributes, and without the columns that only the steps read.
create or replace macro cf_internal.result_rows(previous, maps := 'attribute_maps') as table
select
    entry.* exclude (pin, sort_key, reranked_position, item, estimate, evidence) replace (coalesce(entry.genres, []) as genres),
    coalesce(described.attributes, map {}) as attributes
from query_table(maps) as described
right join query_table(previous) as entry on described.movie_id = entry.movie_id;
