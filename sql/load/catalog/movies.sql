-- Inserts or updates the movies in cf_movies, and creates cf_cells from their attributes. The variable cleared_fields
-- lists the fields in which a blank clears the stored value. has_no_ids is that of the export's layout.
create or replace temp table cf_new_movies as
select distinct movie_id from cf_movies anti join main.movies using (movie_id);

insert into main.movies (movie_id, title, year, genres, imdb_id)
from cf_movie_metadata('cf_movies')
on conflict (movie_id) do update set
    title = if(excluded.title = excluded.movie_id, movies.title, excluded.title),
    year = if(':year' in getvariable('cleared_fields')::varchar[], excluded.year, coalesce(excluded.year, movies.year)),
    genres = if(excluded.genres = [] and ':genres' not in getvariable('cleared_fields')::varchar[], movies.genres, excluded.genres),
    imdb_id = coalesce(excluded.imdb_id, movies.imdb_id);

delete from cf_internal.unlisted_movies where movie_id in (select movie_id from cf_movies);

delete from main.movie_attributes
where
    movie_id in (select movie_id from cf_movies where problem is null)
    and (name in getvariable('cleared_fields')::varchar[] or (name = 'regular_price' and 'price' in getvariable('cleared_fields')::varchar[]));

-- Whether the cell is from a URL template that has {movie_id}.
create or replace temp macro cf_has_id_placeholder(name, value) as
name in ('link', 'image') and '{movie_id}' in value;

-- In a catalog with no ids, a product that no order gave a numeric listing id gets no URL from such a template.
create or replace temp table cf_cells as
select * replace (if(cf_has_id_placeholder(name, value), replace(value, '{movie_id}', url_encode(movie_id)), value) as value)
from (
    select movie_id, line, other_ids is not null as has_skus, unnest(
        from_json(attributes, '[{"name": "varchar", "value": "varchar", "is_list": "boolean"}]'), recursive := true
    )
    from cf_movies
    where problem is null
)
where
    value is not null
    and not (getvariable('has_no_ids') and cf_has_id_placeholder(name, value) and not regexp_full_match(movie_id, '\d+'));

-- Store the products' alternative ids for later loads.
delete from cf_internal.product_ids
where other_id in (select other_id from cf_product_ids union all select movie_id from cf_movies);

insert into cf_internal.product_ids from cf_product_ids where other_id not in (select movie_id from cf_movies where problem is null);
