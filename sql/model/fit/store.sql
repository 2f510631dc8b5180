-- Copies the fitted model into the file. It runs in one transaction with drop_model.sql.
insert into cf_internal.model by name
select
    timezone('UTC', now()) as built_at,
    coalesce((select ratings from cf_internal.spark_rating_stats), ratings) as ratings,
    fingerprint,
    getvariable('mean_rating') as mean_rating,
    getvariable('scale')['low'] as low,
    getvariable('scale')['neutral'] as neutral,
    getvariable('scale')['high'] as high,
    -- The method user needs identified users' ratings in this file, so guest-only data and Spark models use learned.
    if(
        (getvariable('total_preference_count') >= cf_setting('model_min_ratings') or ratings = 0) and exists (from cf_solved_weights)
        or exists (from cf_internal.spark_rating_stats),
        'learned',
        'user'
    ) as auto_method,
    getvariable('is_dated') as is_dated,
    getvariable('fitted') as fitted,
    map_concat(
        getvariable('setting'),
        (select map(list(name), list(value)) from main.settings where starts_with(name, 'weight_'))
    ) as settings
from cf_internal.fingerprint;

insert into cf_internal.model_movies by name
select
    movies.movie_id,
    movies.raters,
    movies.likes,
    biases.bias,
    if(getvariable('is_dated'), coalesce(trend.recent_popularity, 0), null) as recent_popularity,
    trend.trend_ratio,
    if(getvariable('is_dated') and getvariable('scale')['is_implicit'], coalesce(trend.recent_activity, 1), null) as recent_activity,
    repeats.rate as repeat_rate
from cf_movies as movies
left join cf_movie_biases as biases on movies.movie_key = biases.movie_key
left join cf_movie_repeats as repeats on movies.movie_id = repeats.movie_id
left join cf_internal.trend_from_sums('cf_trend_sums') as trend on movies.movie_id = trend.movie_id
order by movies.movie_key;

insert into cf_internal.model_weights by name
select movies.movie_id, neighbors.movie_id as neighbor_id, weights.weight, weights.is_content_based
from cf_weights as weights
inner join cf_movies as movies on weights.movie_key = movies.movie_key
inner join cf_movies as neighbors on weights.neighbor_key = neighbors.movie_key;

insert into cf_internal.model_residuals by name
select movies.movie_id, neighbors.movie_id as neighbor_id, weights.weight
from cf_residual_weights as weights
inner join cf_movies as movies on weights.movie_key = movies.movie_key
inner join cf_movies as neighbors on weights.neighbor_key = neighbors.movie_key;
