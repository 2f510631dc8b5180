-- Inserts the prediction errors of `method` on all held-out ratings, or with `is_sampled` on those of the first `max_users` in
-- cf_test_users. Its options are in cf_options. A method without a model predicts its weighted mean, or else the bias baseline.
insert into cf_rating_scores
with held_out as materialized (
    select (dense_rank() over (order by user_id))::integer as list_key, user_id, movie_id, rating
    from cf_test
    where
        rating is not null
        and (
            not getvariable('is_sampled')
            or user_id in (select user_id from cf_test_users where user_index <= getvariable('max_users'))
        )
),

requests as (
    select distinct list_key, user_id from held_out
),

training_interactions as materialized (from cf_internal.user_rows('requests', lenient := true)),
rating_scale as (from cf_rating_scale),
options as (from cf_options),
cutoffs as (from cf_cutoffs),
neighbor_pool as (from cf_neighbor_pool),
catalog as (from cf_catalog),
history as materialized (from cf_internal.history('training_interactions')),

score_sources as materialized (
    from cf_internal.step(getvariable('method'), 'score_sources')
),

source_item_weights as materialized (
    from cf_internal.step(getvariable('method'), 'source_item_weights')
),

model_predictions as (
    from cf_internal.estimates('held_out', 'training_interactions')
),

means as (
    select list_key, held_out.movie_id, cf_internal.weighted_mean(terms.similarity, terms.rating) as predicted_rating
    from cf_internal.step(getvariable('method'), 'terms') as terms
    inner join held_out using (list_key)
    where terms.item = held_out.movie_id
    group by list_key, held_out.movie_id
),

mean_predictions as (
    select list_key, movie_id, coalesce(means.predicted_rating, biased.baseline) as predicted_rating
    from cf_internal.estimates('held_out', 'training_interactions') as biased
    left join means using (list_key, movie_id)
)

select
    getvariable('run'),
    count(predicted_rating),
    cf_internal.exact_sum(pow(rating - predicted_rating, 2)),
    cf_internal.exact_sum(abs(rating - predicted_rating))
from held_out
inner join query_table(if(getvariable('method') = 'learned', 'model_predictions', 'mean_predictions')) using (list_key, movie_id);
