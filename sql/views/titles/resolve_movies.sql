-- The similarity of an input key to a title's key, from 0 to 1. A substring match outranks a fuzzy match.
create or replace macro cf_internal.title_similarity(input_key, movie_key) as
case
    when input_key = movie_key then 1
    when starts_with(movie_key, input_key) then 0.96
    when contains(movie_key, input_key) then 0.95
    else 0.94 * jaro_winkler_similarity(input_key, movie_key)
end;

create or replace macro cf_internal.loose_title_key(title) as
regexp_replace(lower(strip_accents(title)), '^(the|an?) | \(.*|[[:punct:] ]', '', 'g');

-- One row per name in the list `input_names`: its position and its movie. A name is an id, a SKU, a title,
-- or "id:" and an id. An unknown or ambiguous name raises an error that lists the nearest movies.
--   ids_first     when a name that is an id is not matched as a title: 'always', 'if all' of several are ids, or 'never'
--   skip_unknown  which unknown names are skipped without an error: 'any', 'ids' with the prefix "id:", or 'none'
--   parameter     the public parameter that holds the names, for the error
create or replace macro cf_internal.resolve_movie_names(input_names, ids_first, skip_unknown, parameter) as table
with inputs as (
    select unnest(cf_names) as name, generate_subscripts(cf_names, 1) as position from (select input_names as cf_names)
),

names as materialized (
    select
        inputs.position,
        coalesce(inputs.name, 'NULL') as name,
        regexp_replace(trim(inputs.name), '^id:', '') as id,
        known.movie_id as known_id,
        case
            when inputs.name like 'id:%' or (ids_first = 'always' and known.movie_id is not null) then null
            when ids_first = 'if all' and count(*) over () > 1 and count(known.movie_id) over () = count(*) over ()
                then null
            else trim(inputs.name)
        end as title,
        null::integer as year,
        null::varchar as imdb_id
    from inputs
    left join cf_internal.known_ids as known on regexp_replace(trim(inputs.name), '^id:', '') = known.id
),

matches as (
    select position, known_id as movie_id, 0 as years_apart, 1 as closeness, name, title from names
    union all by name
    select position, id as movie_id, 0 as years_apart, 1 as closeness
    from names
    where known_id is null and id in (select movie_id from cf_internal.all_ratings)
    union all by name
    from cf_internal.title_matches('names', 'cf_internal.movie_keys')
),

match_candidates as materialized (
    select
        position,
        max(name) as name,
        max(title) is not null as is_title,
        list_sort(list([years_apart, closeness]) filter (movie_id is not null))[1] as best,
        list((movie_id, [years_apart, closeness])) filter (movie_id is not null) as candidates
    from matches
    group by position
),

best_matches as materialized (
    select *, coalesce(list_distinct([entry[1] for entry in candidates if entry[2] = best]), []) as movie_ids from match_candidates
),

suggestions as (
    select
        failed.*,
        concat(cf_internal.label(movies.title, movies.year), ' [id:', movies.movie_id, ']') as label,
        case
            when failed.movie_ids <> [] then list_contains(failed.movie_ids, movies.movie_id)::integer
            else cf_internal.title_similarity(cf_internal.loose_title_key(failed.name), cf_internal.loose_title_key(movies.title))
        end as similarity
    from best_matches as failed
    left join cf_internal.all_movies as movies on true
    where len(failed.movie_ids) > 1
        or (failed.movie_ids = [] and skip_unknown <> 'any' and (skip_unknown = 'none' or failed.is_title))
)

select position, movie_ids[1] as movie_id from best_matches where movie_ids <> []
union all
select null, null
from suggestions, cf_internal.item_noun
group by position, name, movie_ids, noun
having cf_internal.raise_error(case when movie_ids = [] then 'unknown_movie' else 'ambiguous_movie' end, concat(
    case
        when movie_ids = []
            then format('Unknown {} "{}".', noun, regexp_replace(name, '^id:', ''))
        else '"' || name || '" is ambiguous.'
    end,
    case when movie_ids = [] then ' Nearest: ' else ' Add the year, or use the id in brackets: ' end
    || array_to_string(
        (min_by(label, (-similarity, label), 20) filter (similarity > 0.7))[:case when movie_ids = [] then 5 else 20 end], '; '
    )
), parameter, regexp_replace(name, '^id:', ''));

-- The same. With `by_id`, which must be a constant, every name is an id in `movies`, and title matching is not planned.
create or replace macro cf_internal.resolve_movies(
    input_names, ids_first := 'never', skip_unknown := 'none', by_id := null, parameter := null
) as table
with by_name as (
    from cf_internal.resolve_movie_names(input_names, ids_first, skip_unknown, parameter)
),

only_ids as (
    select position, known.movie_id
    from (
        select regexp_replace(unnest(ids), '^id:', '') as input_id, generate_subscripts(ids, 1) as position
        from (select input_names as ids)
    )
    left join cf_internal.known_ids as known on input_id = known.id
    where case
        when known.movie_id is null and skip_unknown = 'none'
            then cf_internal.raise_error('unknown_movie', concat('Unknown id "', input_id, '".'), parameter, input_id)
        else known.movie_id is not null
    end
)

from query_table(case when by_id then 'only_ids' else 'by_name' end);

-- One row: the id of one movie, given as a number or a name. With `lenient`, an unknown name is taken as an id.
create or replace macro cf_internal.target_movie(movie, by_id := null, lenient := null) as table
select coalesce(candidates.movie_id, requested.cf_id) as movie_id
from (select regexp_replace(cf_internal.as_list(movie)[1], '^id:', '') as cf_id) as requested
left join cf_internal.resolve_movies(
    coalesce(cf_internal.movie_names(movie), [null]), skip_unknown := case when lenient::boolean then 'any' else 'none' end,
    by_id := by_id, parameter := 'movie'
) as candidates on true;

-- resolve_movies for one name or a list. Title matching is slow to plan, so the first overload serves calls with no names.
-- DuckDB 1.5 also selects it for a column of an outer query; reading `names` turns that into an error.
create or replace macro cf_internal.movie_ids(names "NULL", ids_first, skip_unknown, by_id, parameter := null) as table (
    select 0 as position, '' as movie_id where names is not null
), (names, ids_first, skip_unknown, by_id, parameter := null) as table (
    from cf_internal.resolve_movies(cf_internal.movie_names(names), ids_first, skip_unknown, by_id, parameter)
);

-- The ids that cannot be mistaken for another movie's title, and so need no title matching.
create or replace view cf_internal.unambiguous_ids as
select movie_id
from main.movies
where not regexp_matches(movie_id, '[\s(]|^id:') and movie_id not in (select other_id from cf_internal.product_ids)
    and lower(movie_id) not in (
    select lower(split_part(title, ' (', 1)) from main.movies where title <> movie_id
);
