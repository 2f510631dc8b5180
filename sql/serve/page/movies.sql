-- One row per id in the list $ids that is known, with its attributes.
select movies.*, (
    select map_from_entries(list_sort(list((name, value))))
    from (
        select name, string_agg(value, '|' order by value) as value
        from cf_internal.all_attributes
        where movie_id = movies.movie_id
        group by name
    )
) as attributes
from cf_internal.all_movies as movies
where list_contains($ids::varchar[], movie_id)
