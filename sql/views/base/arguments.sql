-- Validation of arguments. NULL always means "use the default".

create or replace macro cf_internal.check_choice(parameter, argument, choices) as
case
    when argument is null or list_contains(choices, lower(argument)) then lower(argument)
    else cf_internal.raise_error(
        'invalid_choice',
        concat('Unknown ', parameter, ' "', argument, '". Choose from: ', array_to_string(choices, ', '), '.'), parameter, argument
    )
end;

create or replace macro cf_internal.check_minimum(parameter, argument, minimum) as
case
    when argument < minimum
        then cf_internal.raise_error(
            'out_of_range', concat(parameter, ' must be at least ', minimum, '; got ', argument, '.'), parameter, argument
        )
    else argument
end;

create or replace macro cf_internal.check_range(parameter, argument, minimum, maximum) as
case
    when argument not between minimum and maximum then cf_internal.raise_error(
        'out_of_range', concat(parameter, ' must be from ', minimum, ' to ', maximum, '; got ', argument, '.'), parameter, argument
    )
    else argument
end;

-- The length of a list. The cap is that of DuckDB's max(x, n).
create or replace macro cf_internal.list_length(argument, setting) as
least(cf_internal.check_minimum('n', coalesce(argument::bigint, setting['n']::bigint), 1), 999999);

-- One value, a list or a JSON array, as a list.
create or replace macro cf_internal.as_list(argument) as
case
    when argument is null then null
    when typeof(argument) like '%[]' or typeof(argument) = 'JSON' then argument::varchar[]
    else [argument::varchar]
end;

-- One movie or a list of them, as a list of names. A number can only be an id.
create or replace macro cf_internal.movie_names(argument) as
list_transform(cf_internal.as_list(argument), lambda name: case
    when typeof(argument) like '%INT%' then 'id:' || name
    else name
end);

-- Whether the option `allow` was passed. list() over no rows returns a NULL list, which allows nothing.
create or replace macro cf_internal.has_allow_list(allow) as
allow is not null or typeof(allow) like '%[]';
