-- One row per movie in the model or in `movies`, with its integer key and the build's statistics. Movies that were deleted
-- from both `movies` and `ratings` since the build are excluded. Usually all are in `movies`, so the ratings are not
-- scanned.
create or replace view cf_internal.model_catalog as
with deleted_movies as (
    select movie_id from cf_internal.items anti join main.movies using (movie_id) anti join main.ratings using (movie_id)
)

select
    coalesce(items.item, -row_number() over ())::integer as item,
    movie_id,
    coalesce(movies.title, movie_id) as title,
    movies.year,
    movies.genres,
    coalesce(items.raters, 0) as raters,
    coalesce(items.likes, 0) as likes,
    coalesce(items.log_popularity, 0) as log_popularity,
    coalesce(items.popularity_rank, 2000000000) as popularity_rank,
    items.id_order,
    items.recent_popularity,
    items.trend_ratio,
    items.fitted_trend_boost,
    items.fitted_base,
    items.recent_activity
from cf_internal.items
full join main.movies using (movie_id)
anti join deleted_movies using (movie_id);

-- Each learned weight, in both directions.
create or replace view cf_internal.bidirectional_weights as
select movie_id as id, neighbor_id as other_id, weight from cf_internal.model_weights
union all
select neighbor_id, movie_id, weight from cf_internal.model_weights;

-- Aggregate: the mean of `error`, shrunk toward zero as if there were `shrinkage` more zeros.
create or replace macro cf_internal.bias(error, shrinkage) as
coalesce(cf_internal.exact_sum(error) / nullif(count(error) + shrinkage, 0), 0);

-- True, or an error if more than two, and more than a tenth, of a user's ratings are outside the model's scale.
create or replace macro cf_internal.is_on_scale(outlier_count, rating_count) as
case
    when outlier_count > greatest(2, rating_count / 10)
        then cf_internal.raise_error(
            'stale_model', 'The ratings are no longer on the scale that the model was built for.', hint := 'Run: cfduck build'
        )
    else true
end;
