-- The movie half of an alternating least squares round for rating ≈ mean + user bias + movie bias.
create or replace temp table cf_movie_biases as
select movie_key, error::double / (rating_count + cf_setting('model_bias_shrinkage')) as bias from cf_movie_errors;
