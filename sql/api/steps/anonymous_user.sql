-- One row per movie in an anonymous user's profile, or one row with a NULL movie. `opinions` is a map from movies to ratings
-- or to structs of rating and rated_at; or a list of ids, which may repeat, with the latest last.
create or replace macro cf_internal.profile_ratings(opinions, lenient := null, by_id := null) as table
with parsed_arguments as materialized (
    select
        kind like '%[]' as is_list,
        is_lenient,
        case when is_list then profile_json ->> '$[*]' else json_keys(profile_json) end as names,
        case when not is_list then json_extract(profile_json, '$.*') end as entries,
        -- A number can only be an id.
        [case when regexp_matches(kind, '^(MAP\()?U?[A-Z]*INT') then 'id:' || name else name end for name in names] as input_names
    from (
        select to_json(profile_rows) as profile_json, typeof(profile_rows) as kind, is_lenient
        from (select opinions as profile_rows, lenient::boolean as is_lenient)
    )
),

profile_rows as (
    select
        resolved.movie_id,
        parsed_arguments.is_list,
        parsed_arguments.names[resolved.position] as name,
        parsed_arguments.entries[resolved.position] as entry,
        (entry ->> case when json_type(entry) = 'OBJECT' then '$.rating' else '$' end)::double as rating,
        case
            when parsed_arguments.is_list then timestamp '9000-01-01' + to_seconds(resolved.position)
            else (entry ->> '$.rated_at')::timestamp
        end as rated_at,
        coalesce(len(parsed_arguments.names), 0) as size
    from parsed_arguments
    left join cf_internal.resolve_movies(
        (select input_names from parsed_arguments),
        ids_first := case when typeof(opinions) like '%[]' then 'always' else 'never' end,
        skip_unknown := case when lenient::boolean then 'any' else 'none' end,
        by_id := by_id, parameter := 'opinions'
    ) as resolved on true
)

select movie_id, max(rating) filter (scale.has_ratings) as rating, max(rated_at) as rated_at
from profile_rows, cf_internal.cached_scale as scale
group by movie_id, is_list, size, scale.low, scale.high, scale.slack
having case
    when size = 0 and not is_list then cf_internal.raise_error('no_rows', 'Give at least one movie.', 'opinions')
    when count(*) > 1 and not is_list
        then cf_internal.raise_error(
            'duplicate_movie', format('"{}" and "{}" are the same movie.', min(name), max(name)), 'opinions', max(name)
        )
    when max(profile_rows.rating) not between scale.low - scale.slack and scale.high + scale.slack then cf_internal.raise_error(
        'out_of_range',
        format(
            'The rating {} for "{}" is outside the scale, {} to {}.', max(profile_rows.rating), min(name), scale.low, scale.high
        ),
        'opinions', max(profile_rows.rating)
    )
    else true
end;

-- The same as interactions, for history.sql.
create or replace macro cf_internal.anonymous_interactions(opinions, lenient := null, by_id := null) as table
select
    0 as list_key, null::varchar as user_id, profile.movie_id, 'profile' as role, profile.rating, profile.rated_at,
    null::double as event_weight,
    null::double as times
from cf_internal.profile_ratings(opinions, lenient, by_id) as profile;
