-- The steps of find_movies.
create or replace macro cf_internal.split_words(display_name) as
regexp_extract_all(lower(strip_accents(display_name)), '[^' || cf_internal.punctuation_pattern()[2:] || '+');

-- The step `search_keys`: each title's keys.
create or replace macro cf_internal.search_keys(keys_table := 'cf_internal.movie_keys') as table
select movie_id, key, spelling, year, closeness from query_table(keys_table);

-- The step `search_catalog`: the columns that a match is shown with.
create or replace macro cf_internal.search_catalog(scale_table := 'cf_internal.scale') as table
select movie_id, title, year, genres, raters from cf_internal.live_catalog(scale_table);

-- The movie whose id or SKU is `text`, and the best title matches, in this order: equal, containing every word, substring,
-- fuzzy. A year in parentheses prefers movies of that year. Ties are broken by the number of raters.
create or replace macro cf_internal.search_matches(
    text, n := null, keys_table := 'search_keys', catalog_table := 'search_catalog'
) as table
with search_input as (
    select
        cf_internal.title_key(cf_internal.display_title(input_text)) as input_key,
        cf_internal.title_year(input_text) as input_year,
        cf_internal.split_words(cf_internal.display_title(input_text)) as words
    from (select trim(text::varchar) as input_text)
),

scored_titles as (
    select
        keys.movie_id,
        greatest(
            least(
                cf_internal.title_similarity(search_input.input_key, keys.key),
                case when keys.closeness = 4 then 0.97 else 1 end
            ),
            case
                when not list_bool_and([contains(keys.key, word) for word in search_input.words]) then 0
                when list_has_all(cf_internal.split_words(keys.spelling), search_input.words) and search_input.words <> [] then 0.97
                when search_input.words <> [] then 0.94
            end
        ) as fit,
        search_input.input_year = keys.year as is_same_year
    from query_table(keys_table) as keys, search_input
),

with_ids as (
    select movie_id, max(fit) as fit, bool_or(is_same_year) as is_same_year, bool_or(is_id) as is_id
    from (
        select *, false as is_id from scored_titles where fit > 0.75
        union all
        select movie_id, 1, null, true from cf_internal.known_ids where lower(id) = lower(trim(text::varchar))
    )
    group by movie_id
),

good_matches as (
    from with_ids as scored qualify scored.fit > case when max(scored.fit) over () >= 0.94 then 0.9 else 0.75 end
)

select row_number() over best_first as rank, known.*, scored.fit
from good_matches as scored
inner join query_table(catalog_table) as known on scored.movie_id = known.movie_id
window best_first as (order by scored.fit desc, scored.is_same_year desc, scored.is_id, known.raters desc, known.movie_id)
qualify row_number() over best_first <= (select cf_internal.list_length(n, setting) from cf_internal.config);
