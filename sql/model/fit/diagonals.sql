-- One row per paired movie: the normalizers of its entries in G and H, and its number of solved neighbors. Popular movies get
-- more neighbors, because they have more data and affect more lists. In ordered data, further neighbors up to model_max_neighbors
-- get an approximate weight in solve.sql. In unordered data that lowers accuracy.
create or replace temp table cf_diagonals as
with mean_squares as (
    select
        greatest(sum(square), 1e-9) / getvariable('preference_count') as square,
        greatest(sum(residual_square), 1e-9) / greatest(sum(rating_count), 1) as residual_square
    from cf_squares
),

budget as (
    select
        sum(round(pow(preference_count, getvariable('effort_power')))) as demand,
        if(getvariable('fitted') is null, getvariable('calibration_effort'), 1) as share
    from cf_movies
)

select
    squares.movie_key,
    sqrt(squares.square * (1 + cf_setting('model_ridge_share')) + cf_setting('model_ridge') * mean_squares.square) as norm,
    pow(squares.square + getvariable('popularity_penalty_prior') * mean_squares.square, getvariable('popularity_penalty_power'))
        as popularity_penalty,
    pow(squares.residual_square + getvariable('residual_prior') * mean_squares.residual_square, getvariable('residual_power'))
    * pow(getvariable('residual_unit') * mean_squares.residual_square, 0.5 - getvariable('residual_power')) as residual_norm,
    least(cf_setting('model_max_neighbors'), greatest(
        sqrt(
            cf_setting('model_effort') * budget.share * sqrt(getvariable('preference_count'))
            * pow(movies.preference_count, getvariable('effort_power')) / budget.demand
        ),
        getvariable('min_neighbors'),
        if(getvariable('is_ordered'), 0, least(
            getvariable('neighbors_per_rater') * movies.preference_count, getvariable('unordered_neighbor_cap') * sqrt(budget.share)
        ))
    ))::integer as neighbors,
    if(getvariable('is_ordered'), cf_setting('model_max_neighbors')::integer, neighbors) as candidate_count
from cf_squares as squares
inner join cf_movies as movies on squares.movie_key = movies.movie_key
cross join mean_squares
cross join budget;

-- The smallest residual that is paired in a long ordered history. The diagonal of H counts each residual twice, so it is halved.
set variable min_paired_residual = getvariable('min_paired_residual_share') * (
    select sqrt(sum(residual_square) / 2 / greatest(sum(rating_count), 1)) from cf_squares
);
