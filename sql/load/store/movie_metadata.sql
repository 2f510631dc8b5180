-- The valid rows of cf_rated_movies or cf_movies, with the columns of movies. For each id and column, the last value wins.
-- The title defaults to the id. Only a film's title has its article moved to the front and its year removed.
-- If any row separates its genres with "|", commas are part of genre names.
create or replace temp macro cf_movie_metadata(source) as table
select
    movie_id,
    if(
        are_films,
        cf_internal.display_title(coalesce(title, movie_id)),
        replace(coalesce(title, movie_id), chr(160), ' ')
    ) as title,
    coalesce(
        if(are_films, cf_internal.title_year(coalesce(merged.title, movie_id)), null), cf_year(year)
    ) as year,
    cf_genres(genres, not has_pipes) as genres,
    cf_internal.imdb_id(imdb_id) as imdb_id
from (
    select
        movie_id,
        max_by(title, line) as title,
        max_by(cf_nullif_blank(year), line) as year,
        max_by(cf_nullif_blank(genres), line) as genres,
        max_by(cf_nullif_blank(imdb_id), line) as imdb_id,
        coalesce(bool_or(bool_or('|' in source_rows.genres)) over (), false) as has_pipes
    from query_table(source) as source_rows
    where problem is null
    group by movie_id
) as merged
cross join (select (from cf_internal.item_noun) = 'movie' as are_films);

-- The IMDb id of each movie that has one in the table `links`. The last row for a movie wins.
create or replace temp macro cf_imdb_ids(links) as table
select movie_id, arg_max(cf_internal.imdb_id(imdb_id), line) as linked_id
from query_table(links)
where problem is null
group by movie_id
having linked_id is not null;
