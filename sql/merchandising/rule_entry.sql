-- Validates the struct in the variable `rule`, and returns the config entry that adds it. Its `movie` is a title or an id. Its rule_id
-- is above those of all stored rules, and above `last_rule_id`, which is the highest in pending entries.
create or replace temp table cf_rule as
select unnest(getvariable('rule')::struct(
    action varchar, movie varchar, attribute map(varchar, varchar), at_least map(varchar, varchar), at_most map(varchar, varchar),
    factor double, factor_attribute varchar, place bigint, starts varchar, ends varchar, placement varchar
));

create or replace temp macro cf_rule_time(parameter, text) as
case when text is not null then coalesce(
    case when regexp_matches(text, '^\d{4}-\d\d?-') then cf_time(text, 'compact', 'dmy') end,
    cf_internal.raise_error(
        'invalid_input', concat(parameter, ' must be a time such as 2027-03-01 or 2027-03-01T09:00+01:00; got "', text, '".'), parameter, text
    )
) end;

select case
    when action not in ('hide', 'ignore', 'boost', 'pin') then cf_internal.raise_error(
        'invalid_choice', concat('Unknown action "', action, '". Choose from: hide, ignore, boost, pin.'), 'action', action
    )
    when coalesce(movie, attribute::varchar, at_least::varchar, at_most::varchar, factor_attribute) is null then cf_internal.raise_error(
        'missing_argument', 'A rule requires an item or a filter.', 'movie', example := {'attribute': {'brand': 'Acme'}}
    )
    when action = 'boost' and factor_attribute is null and (factor > 0 and factor <= 1e6) is not true then cf_internal.raise_error(
        'out_of_range',
        concat('The factor must be above 0 and at most 1000000, or an attribute''s name, for action "boost"; got ', coalesce(factor::varchar, 'none'), '.'),
        'factor', factor
    )
    when action = 'pin' and (place between 1 and 999999) is not true then cf_internal.raise_error(
        'out_of_range', concat('The place must be from 1 to 999999 for action "pin"; got ', coalesce(place::varchar, 'none'), '.'), 'place', place
    )
    when action <> 'boost' and coalesce(factor::varchar, factor_attribute) is not null then cf_internal.raise_error(
        'conflicting_options', concat('A factor requires action "boost"; got "', action, '".'), 'factor', coalesce(factor::json, to_json(factor_attribute))
    )
    when action <> 'pin' and place is not null then cf_internal.raise_error(
        'conflicting_options', concat('A place requires action "pin"; got "', action, '".'), 'place', place
    )
    when placement not in (select name from main.placements) then cf_internal.raise_error(
        'unknown_placement', concat('Unknown placement "', placement, '".'), 'placement', placement,
        'To list the placements, run: cfduck placement list'
    )
    when cf_rule_time('starts', starts) >= cf_rule_time('ends', ends) then cf_internal.raise_error(
        'out_of_range', concat('ends must be after the start, ', starts, '; got ', ends, '.'), 'ends', ends
    )
end
from cf_rule;

-- These queries raise an error for an unknown attribute, or a bound on a non-numeric one.
select max(amount) from cf_internal.attribute_bounds(
    (select map_concat(at_least, at_most, map_from_entries([(name, '0') for name in [factor_attribute] if name is not null])) from cf_rule)
);

select max(name) from cf_internal.attribute_values((select attribute from cf_rule), extra_names := ['genre']);

select json_object('action', 'add_rule', 'rule', new_rule) from (
    select
        1 + greatest(
            (select max(rule_id) from main.rules), getvariable('last_rule_id'), (
                select max(greatest(start_value - 1, last_value)) from duckdb_sequences()
                where database_name = getvariable('catalog') and schema_name = 'cf_internal' and sequence_name = 'rule_ids'
            )
        ) as rule_id,
        cf_rule.* exclude (movie, starts, ends, at_least, at_most),
        (select map_from_entries(list((name, amount))) from cf_internal.attribute_bounds((select at_least from cf_rule))) as at_least,
        (select map_from_entries(list((name, amount))) from cf_internal.attribute_bounds((select at_most from cf_rule), 'at_most')) as at_most,
        cf_rule_time('starts', starts) as starts_at, cf_rule_time('ends', ends) as ends_at,
        coalesce(resolved.movie_id, regexp_replace(movie, '^id:', '')) as movie_id
    from cf_rule
    left join cf_internal.resolve_movies((select [movie] from cf_rule where movie is not null), skip_unknown := 'ids', parameter := 'movie') as resolved on true
) as new_rule;
