-- Groups the SKU rows of a shop's catalog in cf_movies into products, and fills cf_product_ids with the alternative ids
-- by which an order may refer to a product. An id that two products share is omitted.
create or replace temp table cf_sku_rows as
select line, movie_id, min_by(title, if(title is null, null, line)) over (partition by movie_id) as title, unnest(from_json(
    other_ids, '{"parent": ["varchar"], "children": ["varchar"], "aliases": ["varchar"], "options": ["varchar"]}'
))
from cf_movies
where problem is null;

create or replace temp table cf_sku_products as
select movie_id as sku, min(product_id) as product_id
from (
    select child.movie_id, coalesce(by_alias.movie_id, regexp_replace(child.parent[1], '^id:', '')) as product_id
    from cf_sku_rows as child
    left join cf_sku_rows as by_alias on child.parent[1] = 'id:' || by_alias.aliases[1]
    union all
    select unnest(regexp_extract_all(children[1], '(?:^|\|)sku=([^,|]+)', 1)), movie_id from cf_sku_rows
)
where product_id in (select movie_id from cf_sku_rows) and movie_id <> product_id
group by movie_id;

insert into cf_product_ids
with products as (
    select cf_sku_rows.*, coalesce(product_id, movie_id) as product_id
    from cf_sku_rows
    left join cf_sku_products on movie_id = sku
),

alternative_ids as (
    select product_id, unnest(
        aliases || [trim(sku) for sku in string_split(coalesce(aliases[1], movie_id), ',')]
        || [movie_id, title, title || ' - ' || nullif(array_to_string(options, ' / '), '')]
    ) as other_id
    from products
)

select other_id, min(product_id)
from alternative_ids
where other_id is not null and other_id not in (select product_id from products)
group by other_id
having min(product_id) = max(product_id);

-- When rows are stored, the last for an id wins. Negating the line numbers makes the product's own first row the last.
update cf_movies set line = -line where problem is null;

update cf_movies
set movie_id = product_id, line = line - (1::bigint << 60)
from cf_sku_products
where movie_id = sku and problem is null;
