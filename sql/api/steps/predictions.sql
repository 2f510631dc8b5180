-- One row per row of the distinct `pairs` (list_key, movie_id): the model's predicted rating, given the users' ratings
-- in `ratings_table` (list_key, movie_id, rating). estimate is the prediction before it is clamped to the scale.
--
--   baseline = mean + movie bias + user bias, the last from the user's current ratings
--   residual = rating − baseline
--   estimate = baseline + Σ(weight × residual) / (Σ weight + shrinkage)
--
-- The sums run over the movie's stored neighbors that the user has rated; support counts them.
-- An unknown user or movie has no bias and no neighbors. With no ratings, the estimate is NULL.
create or replace macro cf_internal.estimates(pairs, ratings_table) as table
with errors as materialized (
    select
        user_rating.list_key, items.item,
        least(greatest(user_rating.rating, scale.low), scale.high) - mean_rating - coalesce(items.bias, 0) as error,
        user_rating.rating not between scale.low and scale.high as is_outlier
    from query_table(ratings_table) as user_rating
    left join cf_internal.items on user_rating.movie_id = items.movie_id
    cross join cf_internal.cached_scale as scale
    where user_rating.rating is not null
),

user_errors as (
    select list_key, cf_internal.exact_sum(error) as user_error, count(error) as user_ratings
    from errors
    group by list_key
    having cf_internal.is_on_scale(count_if(is_outlier), count(*))
),

-- Unnesting lists fixes the join order, so that a pair's cost is proportional to its neighbor count.
evidence as (
    select
        list_key, movie_id, bias, raters, count(error) as support,
        cf_internal.exact_sum(case when error is not null then weight end) as total_weight,
        cf_internal.exact_sum(weight * error) as total_error
    from (
        select
            pair.list_key, pair.movie_id, neighbor.bias, neighbor.raters, unnest(coalesce(neighbor.items, [null])) as item,
            unnest(neighbor.weights) as weight
        from query_table(pairs) as pair
        left join (
            from cf_internal.residuals where movie_id in (select movie_id from query_table(pairs))
        ) as neighbor on pair.movie_id = neighbor.movie_id
    )
    left join errors using (list_key, item)
    group by list_key, movie_id, bias, raters
),

rating_estimates as (
    select
        list_key, movie_id, raters, support, low, high,
        coalesce(user_error / nullif(user_ratings + bias_shrinkage, 0), 0) as user_bias,
        mean_rating + coalesce(bias, 0) + user_bias as baseline,
        baseline + coalesce((total_error - user_bias * total_weight) / (total_weight + residual_shrinkage), 0) as estimate
    from evidence
    left join user_errors using (list_key)
    cross join cf_internal.cached_scale
)

select
    list_key, movie_id, raters, support, estimate, cf_internal.clamp(baseline, low, high) as baseline,
    cf_internal.clamp(estimate, low, high) as predicted_rating
from rating_estimates;

-- The rows of `previous` with the model's predicted ratings. The other methods' rows have theirs already.
-- estimate and evidence are for order_by.
create or replace macro cf_internal.with_predictions(previous, method) as table
with user_history as (
    from history where is_source
),

by_model as (
    select entry.* replace (
        prediction.predicted_rating as predicted_rating, prediction.estimate as estimate, prediction.raters as evidence
    )
    from query_table(previous) as entry
    inner join cf_internal.estimates(previous, 'user_history') as prediction
        on entry.list_key = prediction.list_key and entry.movie_id = prediction.movie_id
)

from query_table(case when method = 'learned' and cf_internal.model_kind() = 'rated' then 'by_model' else previous end);

-- A guard for use as a branch of a union: it has no rows, and raises an error if there is no model.
create or replace view cf_internal.model_guard as
select null::varchar as movie_id
from (select count(*) as models from cf_internal.model)
where case when models = 0 then cf_internal.raise_no_model() else false end;

-- The step `result` of predict, for the one user in `interactions` and the movie in cf_target.
create or replace macro cf_internal.prediction(interactions := 'cf_interactions') as table
with pair as materialized (
    from cf_internal.list_users(interactions), cf_target
    union all by name
    from cf_internal.model_guard
)

select
    pair.user_id,
    pair.movie_id,
    coalesce(movies.title, pair.movie_id) as title,
    movies.year,
    estimates.predicted_rating,
    estimates.baseline,
    estimates.support
from pair
left join cf_internal.estimates('pair', interactions) as estimates using (list_key)
left join cf_internal.all_movies as movies on pair.movie_id = movies.movie_id;
