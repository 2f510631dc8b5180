-- A row of cf_cleaned with no id has its title as movie_id. If exactly one item has that title, the row gets that item's id.
update cf_cleaned
set movie_id = unique_titles.movie_id
from (
    select title, min(movie_id) as movie_id
    from (select title, movie_id from cf_cleaned union select title, movie_id from cf_stored_movies)
    where title <> movie_id
    group by title
    having count(*) = 1
) as unique_titles
where cf_cleaned.movie_id = cf_cleaned.title and cf_cleaned.title = unique_titles.title;
