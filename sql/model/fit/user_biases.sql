-- The user half of an alternating least squares round; see movie_biases.sql. Before the first round there are no biases.
create temp table if not exists cf_movie_biases (movie_key integer, bias double);

create or replace temp table cf_user_biases as
select
    preferences.user_key,
    sum((preferences.rating - getvariable('mean_rating') - movies.bias)::decimal(18, 9))::double
    / (count(*) + cf_setting('model_bias_shrinkage')) as bias
from cf_preferences as preferences
inner join cf_movie_biases as movies on preferences.movie_key = movies.movie_key
where preferences.rating is not null
group by preferences.user_key;

-- One row per rated movie: Σ (rating − mean − user bias).
create or replace temp view cf_movie_errors as
select
    preferences.movie_key,
    sum((preferences.rating - getvariable('mean_rating') - coalesce(users.bias, 0))::decimal(18, 9)) as error,
    count(*) as rating_count
from cf_preferences as preferences
left join cf_user_biases as users on preferences.user_key = users.user_key
where preferences.rating is not null
group by preferences.movie_key;
