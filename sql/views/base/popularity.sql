-- One row per guest order and movie in it. A guest's event with no order_id is a row by itself.
create or replace view cf_internal.guest_lines as
select
    order_id, movie_id, max(happened_at) as happened_at,
    cf_internal.total_event_weight(event_weight, quantity, is_purchase, polarity, happened_at) as event_weight
from cf_internal.effective_events
where user_id is null and order_id is not null
group by order_id, movie_id
union all
select order_id, movie_id, happened_at, event_weight from cf_internal.effective_events where user_id is null and order_id is null;

-- One row per movie and user or guest who interacted with it. An unrated row counts as liked only in implicit data. Here and
-- below, `scale_table` names cf_internal.scale or a CTE with its row, so that a query computes it only once.
create or replace macro cf_internal.item_interactions(scale_table := 'cf_internal.scale') as table
select movie_id, rated_at, coalesce(rating >= scale.liked, scale.is_implicit) and not is_disliked as is_liked
from (
    select movie_id, rated_at, rating, is_disliked from cf_internal.pairs
    union all
    select movie_id, happened_at, null, event_weight <= 0 from cf_internal.guest_lines
), query_table(scale_table) as scale;

-- One row per movie with interactions in this file: their count, and the count of likes.
create or replace macro cf_internal.local_popularity(scale_table := 'cf_internal.scale') as table
select movie_id, count(*) as raters, count(nullif(is_liked, false)) as likes
from cf_internal.item_interactions(scale_table) group by movie_id;

-- The same, or the model's stored counts if it was fitted on Spark.
create or replace macro cf_internal.popularity(scale_table := 'cf_internal.scale') as table
from cf_internal.local_popularity(scale_table) where not exists (from cf_internal.spark_rating_stats)
union all
select movie_id, raters, likes from cf_internal.model_movies where exists (from cf_internal.spark_rating_stats);

-- One row per movie in `movies` or `ratings`. A movie that is only in `ratings` has its id as its title.
create or replace macro cf_internal.live_catalog(scale_table := 'cf_internal.scale') as table
select
    coalesce(movies.movie_id, counts.movie_id) as movie_id,
    coalesce(movies.title, counts.movie_id) as title,
    movies.year,
    coalesce(movies.genres, []) as genres,
    movies.imdb_id,
    coalesce(counts.raters, 0) as raters,
    coalesce(counts.likes, 0) as likes
from cf_internal.all_movies as movies
full join cf_internal.popularity(scale_table) as counts on movies.movie_id = counts.movie_id;

-- Popularity on a scale from 0 to 1.
create or replace macro cf_internal.log_popularity(raters, max_raters) as
ln(1 + raters) / ln(1 + greatest(max_raters, 1));
