-- A public macro takes each option that the call omits from its placement. Each macro's first overload serves calls with no
-- placement. It preserves the argument's type, so that the steps still plan only what the call uses.

-- The step `cf_placement`: one row with the stored options of a placement. `constants` is a struct of the call's options
-- that must be constants. SQL cannot take those from a table, so one that only the placement has is an error.
create or replace macro cf_internal.placement_options(placement, expected_question, constants) as table
with placement_lookup as (
    select
        any_value(case when known.name = placement then known end) as stored_placement,
        coalesce(string_agg(known.name, ', ' order by known.name), 'none') as choices
    from cf_internal.all_placements as known
),

with_missing as (
    select
        placement_lookup.*,
        [name for name in json_keys(stored_placement['options']) if json_type(cf_constants, '$.' || name) = 'NULL'] as missing
    from placement_lookup, (select to_json(constants) as cf_constants)
)

select case
    when placement is null then '{}'
    when stored_placement is null then cf_internal.raise_error(
        'unknown_placement', concat('Unknown placement "', placement, '". Choose from: ', choices, '.'), 'placement', placement
    )
    when stored_placement['question'] <> expected_question then cf_internal.raise_error(
        'conflicting_options', concat('placement "', placement, '" is for the question ', stored_placement['question'], '.'),
        'placement', placement
    )
    when missing <> [] then cf_internal.raise_error('not_constant', concat(
        'placement "', placement, '" has options that must be constants in SQL. Give them in the call: ',
        array_to_string(missing, ', '), '.'
    ), 'placement', placement)
    else stored_placement['options']
end::json as options
from with_missing;

-- A number or a boolean. The first overload reads `placement`, so that it fails if DuckDB 1.5 selects it for an outer
-- column.
create or replace macro cf_internal.placement_value(placement "NULL", name, argument) as
case when placement is null then argument end, (placement, name, argument) as
coalesce(argument::varchar, (select cf_placement.options from cf_placement) ->> name);

create or replace macro cf_internal.placement_map(placement "NULL", name, argument) as
argument, (placement, name, argument) as
coalesce(to_json(argument), (select cf_placement.options from cf_placement) -> name);

create or replace macro cf_internal.stored_placement_list(name) as (
    select case json_type(option_json) when 'ARRAY' then option_json::varchar[] when 'VARCHAR' then [option_json ->> '$'] end
    from (select cf_placement.options -> name as option_json from cf_placement)
);

create or replace macro cf_internal.placement_list(placement "NULL", name, argument) as
argument, (placement, name, argument) as
coalesce(cf_internal.as_list(argument), cf_internal.stored_placement_list(name));

-- allow or deny. The call's allow replaces the placement's, and its deny adds to it. The result is JSON, since a NULL list allows nothing.
create or replace macro cf_internal.placement_movies(placement "NULL", name, argument) as
argument, (placement, name, argument) as
to_json(case
    when name = 'allow' and cf_internal.has_allow_list(argument) then coalesce(cf_internal.movie_names(argument), [])
    when argument is not null or cf_internal.stored_placement_list(name) is not null
        then list_concat(cf_internal.movie_names(argument), ['id:' || id for id in cf_internal.stored_placement_list(name)])
end);
