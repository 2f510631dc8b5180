-- One row per name and best-matching movie. No row means not found; several mean ambiguous.
--
-- `names` has position, id, title, year and imdb_id; all but position may be NULL. `keys` is like movie_keys.
-- An IMDb id takes precedence. A year may be off by at most one, so that a remake never matches the original.
-- Next, an id or an exact title, with a product's number in brackets if it has one, outranks a looser spelling.
create or replace macro cf_internal.title_matches(names, keys) as table
-- A title is also parsed verbatim, and "Heat 1995" as a title with a year.
with parsed_names as (
    select
        position,
        imdb_id,
        unnest([
            {'display_name': cf_internal.display_title(title), 'year': coalesce(year, cf_internal.title_year(title))},
            {'display_name': case when year is null and title like '%)' then title end, 'year': null},
            case when year is null and regexp_matches(title, '\S (18|19|20)\d\d$')
                then {'display_name': rtrim(title[:-5], ', '), 'year': title[-4:]::integer}
            end
        ], recursive := true)
    from query_table(names)
)

select
    parsed_names.position,
    keys.movie_id,
    case when parsed_names.year is null then 0 else coalesce(abs(parsed_names.year - keys.year), 2) end as years_apart,
    case
        when keys.movie_id = parsed_names.display_name and parsed_names.year is null then 0
        when keys.closeness = 2 and lower(keys.spelling) = lower(parsed_names.display_name) then 1
        else keys.closeness
    end as closeness,
    parsed_names.imdb_id
from parsed_names
inner join query_table(keys) as keys on cf_internal.title_key(parsed_names.display_name) = keys.key
where case
    when keys.closeness = 4 then parsed_names.year = keys.year
    else coalesce(abs(parsed_names.year - keys.year) <= 1, true)
end;

create or replace macro cf_internal.match_movies(names, keys) as table
with matches as (
    select names.position, movies.movie_id, -1 as years_apart, 0 as closeness
    from query_table(names) as names
    inner join cf_internal.all_movies as movies on names.imdb_id = movies.imdb_id
    union all
    select position, id, 0, 1 from query_table(names) where id in (select movie_id from cf_internal.live_catalog())
    union all
    select title_match.* exclude (imdb_id)
    from cf_internal.title_matches(names, keys) as title_match
    inner join cf_internal.all_movies as movies on title_match.movie_id = movies.movie_id
    where coalesce(title_match.imdb_id = movies.imdb_id, true)
)

select distinct position, movie_id
from matches
qualify rank() over (partition by position order by years_apart, closeness) = 1;
