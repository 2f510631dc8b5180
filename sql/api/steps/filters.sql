-- The validated filters of one call. Where a macro has two overloads, the first serves calls that do not use the filter.
-- DuckDB 1.5 also selects that overload for a column of an outer query. Reading the argument turns that into an error;
-- otherwise the filter would be silently ignored.

-- One row per attribute and value in a map from attributes to a value, or to a list of them.
-- An attribute that no movie has raises an error for `parameter`, unless it is in `extra_names`.
create or replace macro cf_internal.attribute_values(attribute_map, parameter := 'attribute', extra_names := []) as table
with entries as (
    select lower(unnest(json_keys(attributes_json))) as name, unnest(json_extract(attributes_json, '$.*')) as value
    from (select to_json(attribute_map) as attributes_json)
),

known_attributes as (
    select list_concat(coalesce(list_sort(list(distinct name)), []), extra_names) as choices from cf_internal.all_attributes
)

select
    case when list_contains(choices, name) then name else cf_internal.raise_error(
        'unknown_attribute',
        concat('Unknown attribute "', name, '". ', case
            when choices = [] then 'No item has attributes.' else 'Choose from: ' || array_to_string(choices, ', ') || '.'
        end),
        parameter, name, case when choices = [] then 'Load a products file with: cfduck load --movies FILE' end
    ) end as name,
    unnest(case when json_type(value) = 'ARRAY' then value ->> '$[*]' else [value ->> '$'] end) as value
from entries, known_attributes;

-- One row per attribute in a map from attributes to bounds, which are numbers or dates. `parameter` is at_least or at_most.
-- As an upper bound, a date includes its whole day.
create or replace macro cf_internal.attribute_bounds(attribute_map, parameter := 'at_least') as table
select name, case
    when not isfinite(coalesce(try_cast(value as double), cf_internal.parse_amount(value), 'nan')) then cf_internal.raise_error(
        'invalid_bound',
        concat(parameter, ' for ', name, ' must be a number or a date, such as 5 or 2027-01-31; got "', value, '".'), parameter,
        value
    )
    when not exists (
        from cf_internal.all_attributes as known where known.name = bound.name and cf_internal.parse_amount(known.value) is not null
    )
        then cf_internal.raise_error(
            'invalid_bound', concat('The attribute "', name, '" holds no numbers or dates.'), parameter, name,
            'If it has dates such as 01/02/2027, load it with: cfduck load --date-order dmy'
        )
    else coalesce(
        try_cast(value as double),
        cf_internal.parse_amount(value) + case when parameter = 'at_most' and value like '____-__-__' then 0.24 else 0 end
    )
end as amount
from cf_internal.attribute_values(attribute_map, parameter) as bound;

-- One row per genre in `names`, in lower case. A genre that no movie has raises an error for `parameter`.
create or replace macro cf_internal.known_genres(names, parameter) as table
select case
    when list_contains([lower(name) for name in choices], lower(input_genre)) then lower(input_genre)
    else cf_internal.raise_error(
        'unknown_genre',
        concat('Unknown genre "', input_genre, '". ', case
            when choices = [] then 'No item has genres.' else 'Choose from: ' || array_to_string(choices, ', ') || '.'
        end),
        parameter, input_genre, case when choices = [] then 'Load them with: cfduck load --movies FILE' end
    )
end as genre_name
from
    (select unnest(cf_internal.as_list(names)) as input_genre),
    (
        select coalesce(list_sort(list(distinct name)), []) as choices
        from (select unnest(genres) as name from cf_internal.all_movies)
    );

-- The genre and attribute filters of one call, as rules for views/rules.sql to match. A movie must match every rule whose
-- action is `require`.
create or replace macro cf_internal.filter_rules(
    genre "NULL", exclude_genre "NULL", attribute "NULL", at_least "NULL", at_most "NULL"
) as table (
    select 0 as rule_id where concat(genre, exclude_genre, attribute, at_least, at_most) <> ''
), (genre, exclude_genre, attribute, at_least, at_most) as table (
    with filters as (
        select 'require' as action, map {'genre': coalesce(string_agg(genre_name, '|'), '|')} as attribute
        from cf_internal.known_genres(genre, 'genre')
        having genre is not null
        union all by name
        select 'hide' as action, map {'genre': genre_name} as attribute
        from cf_internal.known_genres(exclude_genre, 'exclude_genre')
        union all by name
        select 'require' as action, map {name: string_agg(value, '|')} as attribute
        from cf_internal.attribute_values(attribute)
        group by name
        union all by name
        select 'require' as action, map {name: amount} as at_least from cf_internal.attribute_bounds(at_least)
        union all by name
        select 'require' as action, map {name: amount} as at_most from cf_internal.attribute_bounds(at_most, 'at_most')
    )

    select -row_number() over (order by filters) as rule_id, * from filters
);

-- The movies that `allow` or `deny` names. An unknown "id:" is skipped, as is any unknown name with `lenient`. Several names
-- that are all ids are not matched as titles.
create or replace macro cf_internal.filtered_ids(names, by_id, lenient, parameter) as table
select distinct movie_id
from cf_internal.movie_ids(names, 'if all', case when lenient::boolean then 'any' else 'ids' end, by_id, parameter);

-- The current rater count of each movie. No rows if the number of ratings is unchanged since the build, whose counts then
-- apply.
create or replace macro cf_internal.current_rater_counts(min_ratings "NULL") as table (
    select '' as movie_id, 0 as raters where min_ratings is not null
), (min_ratings) as table (
    select movie_id, count(*) as raters
    from (select movie_id from cf_internal.all_ratings union all select movie_id from cf_internal.guest_lines), cf_internal.model
    where model.ratings <> (select count(*) from cf_internal.all_ratings) and not exists (from cf_internal.spark_rating_stats)
    group by movie_id
);
