-- One row per movie in `movies_table` and search key. The keys are the full title and the main title (closeness 2), each
-- alternative title (3), and each part of a title such as "Star Wars: Episode V - The Empire Strikes Back", or that title
-- without its middle part (4).
create or replace macro cf_internal.title_keys(movies_table) as table
with parsed_titles as (
    select
        movie_id,
        title,
        year,
        cf_internal.main_title(title) as main_title,
        case
            when title <> main_title
                then regexp_extract_all(title, ' \((?:a\.k\.a\. )?([^()]+)\)', 1)
            else []
        end as alternative_titles,
        case when main_title like '%: %' or main_title like '% - %'
            then list_append(regexp_split_to_array(main_title, ': | - '), regexp_replace(main_title, ': .* - ', ': '))
        end as parts
    from query_table(movies_table)
),

spellings as (
    select
        *,
        unnest(list_concat([title, nullif(main_title, title)], alternative_titles, parts)) as spelling,
        unnest(range(1, 3 + len(alternative_titles) + coalesce(len(parts), 0))) as spelling_index
    from parsed_titles
)

select
    cf_internal.title_key(spelling) as key,
    movie_id,
    title,
    year,
    spelling,
    case when spelling_index <= 2 then 2 when spelling_index <= 2 + len(alternative_titles) then 3 else 4 end as closeness
from spellings
where spelling is not null;

-- The same for the current `movies`. Only titles that are new since the build are parsed.
create or replace view cf_internal.movie_keys as
with movies_with_new_flag as materialized (
    select movies.movie_id, movies.title, movies.year, built.movie_id is null as is_new
    from cf_internal.all_movies as movies
    left join (select movie_id, title, year from cf_internal.materialized_title_keys where spelling = title) as built
        on movies.movie_id = built.movie_id and movies.title = built.title and movies.year is not distinct from built.year
),

new_titles as (
    from movies_with_new_flag where is_new
)

from cf_internal.materialized_title_keys where movie_id in (select movie_id from movies_with_new_flag where not is_new)
union all
from cf_internal.title_keys('new_titles');
