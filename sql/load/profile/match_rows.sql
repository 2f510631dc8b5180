-- Creates cf_matches: for each line of cf_parsed that matches a movie, its id and the number of matches.
-- A title column never matches ids, nor an id column titles. A column named "movie" matches both,
-- unless a year shows that it holds titles.
-- An export's ids may belong to another catalog, so they are used only for a row that has no other identifier.
create or replace temp table cf_matches as
with profile_rows as materialized (
    select
        line as position,
        if(
            coalesce(title, original_title, imdb_id, movie_id || year) is null,
            coalesce(regexp_replace(movie_id, '^id:', ''), id),
            null
        ) as id,
        unnest(list_distinct([coalesce(title, movie_id, ''), original_title])) as title,
        cf_year(year) as year,
        cf_internal.imdb_id(imdb_id) as imdb_id
    from cf_parsed
),

titles as (
    select * replace (nullif(title, '') as title) from profile_rows
)

select position as line, min(movie_id) as movie_id, count(*) as match_count, list_sort(list(movie_id)) as movie_ids
from cf_internal.match_movies('titles', 'cf_internal.movie_keys')
group by position;

-- With the variable allow_fuzzy_match, a title may differ by one letter in ten (Colours, Colors), but not in a digit or the year.
insert into cf_matches
with unmatched_rows as (
    select
        line,
        cf_internal.title_key(cf_internal.display_title(coalesce(title, movie_id))) as title_key,
        coalesce(cf_year(year), cf_internal.title_year(coalesce(title, movie_id))) as year,
        cf_internal.imdb_id(imdb_id) as imdb_id
    from cf_parsed
    anti join cf_matches using (line)
    where getvariable('allow_fuzzy_match')
),

fuzzy_matches as (
    select distinct unmatched_rows.line, keys.movie_id
    from unmatched_rows
    inner join cf_internal.movie_keys as keys
        on unmatched_rows.title_key[:2] = keys.key[:2]
        and regexp_replace(unmatched_rows.title_key, '\D', '', 'g') = regexp_replace(keys.key, '\D', '', 'g')
    inner join cf_internal.all_movies as movies on keys.movie_id = movies.movie_id
    where
        keys.closeness < 4
        and coalesce(unmatched_rows.year = keys.year, unmatched_rows.year is null)
        and coalesce(unmatched_rows.imdb_id = movies.imdb_id, true)
        and damerau_levenshtein(unmatched_rows.title_key[:200], keys.key[:200]) <= len(unmatched_rows.title_key[:200]) // 10
)

select line, min(movie_id), count(*), list_sort(list(movie_id)) from fuzzy_matches group by line;

-- Returns each distinct name that has no unique match, with its candidate movies.
select
    concat(
        coalesce(cf_parsed.title, cf_parsed.original_title, cf_parsed.movie_id, cf_parsed.imdb_id, cf_parsed.id),
        ' (' || cf_year(cf_parsed.year) || ')'
    ) as name,
    cf_matches.movie_ids
from cf_parsed
left join cf_matches on cf_parsed.line = cf_matches.line
where cf_matches.match_count is distinct from 1
group by name, cf_matches.movie_ids
order by min(cf_parsed.line);
