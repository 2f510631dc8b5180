-- One row per run: each metric's mean over users. The baseline is the best run in the list `baselines`, and gain is the mean
-- paired difference from it. Confidence intervals are 95%.
with users as materialized (from cf_user_means),

baseline as (
    select run from users where run in getvariable('baselines') group by run order by cf_mean(ndcg) desc, run limit 1
),

ranking as (
    select
        candidate.run,
        count(*) as scored_users,
        cf_mean(candidate.ndcg) as mean_ndcg,
        cf_margin(candidate.ndcg) as margin,
        cf_mean(candidate.precision) as precision,
        cf_mean(candidate.recall) as recall,
        cf_mean(candidate.map) as map,
        cf_mean(candidate.hit_rate) as hit_rate,
        any_value(baseline.run) as baseline_run,
        cf_mean(candidate.ndcg - reference.ndcg) as gain,
        cf_margin(candidate.ndcg - reference.ndcg) as gain_margin
    from users as candidate
    cross join baseline
    left join users as reference on reference.run = baseline.run and candidate.user_id = reference.user_id
    group by candidate.run
),

lists as (
    select run, cf_mean(coverage) as coverage, cf_mean(popularity) as popularity, cf_mean(variety) as variety
    from cf_list_scores
    group by run
),

errors as (
    select run, sqrt(sum(squared_error) / sum(ratings)) as rmse, sum(absolute_error) / sum(ratings) as mae
    from cf_rating_scores
    group by run
)

select
    mean_ndcg as ndcg,
    greatest(mean_ndcg - margin, 0) as ndcg_low,
    least(mean_ndcg + margin, 1) as ndcg_high,
    precision,
    recall,
    map,
    hit_rate,
    coverage,
    popularity,
    rmse,
    mae,
    variety,
    gain,
    gain - gain_margin as gain_low,
    gain + gain_margin as gain_high,
    baseline_run,
    scored_users,
    run
from ranking
left join lists using (run)
left join errors using (run)
order by run;
