-- Fills cf_moved_movies with the stored items that came from orders, and that the catalog now lists as SKUs of its products.
insert into cf_moved_movies
select movies.movie_id, coalesce(by_id.movie_id, by_title.movie_id) as product_id
from main.movies
left join cf_product_ids as by_id on movies.movie_id = by_id.other_id
left join cf_product_ids as by_title on movies.title = by_title.other_id
where
    product_id is not null and movies.movie_id in (from cf_internal.unlisted_movies)
    and movies.movie_id not in (select movie_id from cf_product_ids union all select movie_id from cf_internal.joined_skus);
