-- In a catalog with no ids, cf_movies has titles as movie_id. Replaces each with the id of the item sold under that title,
-- from the view cf_sold (movie_id, title).
create or replace temp table cf_assigned_ids as
select title, max(movie_id) as movie_id
from cf_sold
where title <> movie_id and title in (select movie_id from cf_movies) and movie_id not in (select other_id from cf_product_ids)
group by title;

update cf_movies set movie_id = cf_assigned_ids.movie_id from cf_assigned_ids where cf_movies.movie_id = cf_assigned_ids.title;
update cf_product_ids set movie_id = cf_assigned_ids.movie_id from cf_assigned_ids where cf_product_ids.movie_id = cf_assigned_ids.title;
insert into cf_moved_movies from cf_assigned_ids;
