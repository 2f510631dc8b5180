-- Corrects the groups that clean/group_sizes.sql inferred, using the catalog in cf_movies. Each stored event moves to the product
-- with its SKU or title, or else to the product that has most SKUs of its group. Returns the number of SKUs moved.
create or replace temp table cf_regrouped_skus as
with products as materialized (
    select other_id as name, movie_id from cf_product_ids
    union all
    select distinct movie_id, movie_id from cf_movies where problem is null
),

matches as (
    select joined.sku, joined.movie_id as old_id, coalesce(by_sku.movie_id, by_title.movie_id, by_base_title.movie_id) as movie_id
    from cf_internal.joined_skus as joined
    left join products as by_sku on joined.sku = by_sku.name
    left join products as by_title on joined.title = by_title.name
    left join products as by_base_title on joined.movie_id = by_base_title.name
),

majority as (
    select old_id, min_by(movie_id, (-sku_count, movie_id)) as majority_id
    from (select old_id, movie_id, count(*) as sku_count from matches where movie_id is not null group by all)
    group by old_id
)

select distinct on (sku) sku, old_id, coalesce(movie_id, majority_id) as movie_id, majority_id from matches inner join majority using (old_id);

create or replace temp table cf_regrouped_events as
select events.rowid as row_key, user_id, events.movie_id as old_id, coalesce(by_sku.movie_id, by_group.majority_id) as movie_id, quantity > returned as is_valid
from main.events as events
inner join (select distinct old_id, majority_id from cf_regrouped_skus) as by_group on events.movie_id = by_group.old_id
left join cf_regrouped_skus as by_sku on events.sku = by_sku.sku;

update main.events as events set movie_id = regrouped.movie_id from cf_regrouped_events as regrouped where events.rowid = regrouped.row_key;

insert into main.ratings (user_id, movie_id, rating, rated_at)
select ratings.user_id, regrouped.movie_id, max(rating), max(rated_at)
from main.ratings
inner join cf_regrouped_events as regrouped on ratings.user_id = regrouped.user_id and ratings.movie_id = regrouped.old_id
where is_valid
group by all
on conflict do nothing;

create or replace temp table cf_obsolete_movies as
select distinct old_id as movie_id, majority_id from cf_regrouped_skus where old_id not in (select movie_id from cf_regrouped_skus);

update main.rules as rules set movie_id = majority_id from cf_obsolete_movies where rules.movie_id = cf_obsolete_movies.movie_id;
delete from main.ratings where movie_id in (select movie_id from cf_obsolete_movies);
delete from main.movies where movie_id in (select movie_id from cf_obsolete_movies);
delete from main.movie_attributes where movie_id in (select movie_id from cf_obsolete_movies);
delete from cf_rated_movies where movie_id in (select movie_id from cf_obsolete_movies);
delete from cf_internal.unlisted_movies where movie_id in (select movie_id from cf_obsolete_movies);
delete from cf_internal.joined_skus where sku in (select sku from cf_regrouped_skus);

insert into cf_product_ids
select * from (select sku as other_id, movie_id from cf_regrouped_skus union from cf_obsolete_movies)
where other_id <> movie_id and other_id not in (select other_id from cf_product_ids);

select count(*) from cf_regrouped_skus;
