-- Sets movie_id to the product's id in each row of cf_cleaned that refers to one of its SKUs, by id or else by title.
update cf_cleaned
set movie_id = resolved.product_id
from (
    select lines.movie_id, lines.title, coalesce(by_id.movie_id, by_title.movie_id) as product_id
    from (select distinct movie_id, title from cf_cleaned where id is null) as lines
    left join cf_product_ids as by_id on lines.movie_id = by_id.other_id
    left join cf_product_ids as by_title on lines.title = by_title.other_id
    where product_id is not null and lines.movie_id not in (select movie_id from cf_product_ids)
) as resolved
where cf_cleaned.id is null and cf_cleaned.movie_id = resolved.movie_id and cf_cleaned.title is not distinct from resolved.title;
