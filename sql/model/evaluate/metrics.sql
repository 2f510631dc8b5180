-- One row per user in `relevant` (user_id, movie_id): the ranking metrics of `lists` (user_id, movie_id, rank)
-- at cutoff k. A user with no list scores 0.
--   ndcg       Σ 1 / log2(rank + 1) over hits, over the same for a perfect list
--   precision  hits / k
--   recall     hits / relevant movies
--   map        Σ precision at each hit / min(relevant movies, k)
--   hit_rate   1 if there is any hit
create or replace temp macro cf_user_metrics(lists, relevant, k) as table
with hits as (
    select
        listed.user_id,
        listed.rank,
        row_number() over (partition by listed.user_id order by listed.rank) as cumulative_hits
    from query_table(lists) as listed
    semi join query_table(relevant) as expected on listed.user_id = expected.user_id and listed.movie_id = expected.movie_id
    where listed.rank <= k
),

user_hits as (
    select
        user_id,
        count(*) as hits,
        cf_internal.exact_sum(1 / log2(rank + 1)) as gain,
        cf_internal.exact_sum(cumulative_hits / rank) as precisions
    from hits
    group by user_id
),

ideal as (
    select user_id, count(*) as relevant_count, least(count(*), k) as max_hits
    from query_table(relevant)
    group by user_id
)

select
    ideal.user_id,
    coalesce(user_hits.gain, 0) / list_sum([1 / log2(ideal_rank + 1) for ideal_rank in generate_series(1, max_hits)]) as ndcg,
    coalesce(user_hits.hits, 0) / k as precision,
    coalesce(user_hits.hits, 0) / ideal.relevant_count as recall,
    coalesce(user_hits.precisions, 0) / ideal.max_hits as map,
    least(coalesce(user_hits.hits, 0), 1) as hit_rate
from ideal
left join user_hits on ideal.user_id = user_hits.user_id;

-- One row. coverage is the share of rated movies that appear in `lists`, popularity is the mean rater count of a listed movie,
-- and variety is 1 − the mean content similarity of two movies in a list, over a sample of 500 lists.
create or replace temp macro cf_variety_metrics(lists) as table
with sampled_lists as (
    from query_table(lists) where rank <= 20 qualify dense_rank() over (order by md5(user_id)) <= 500
),

pairs as materialized (
    select lhs.movie_id as id, rhs.movie_id as other_id, count(*) as lists
    from sampled_lists as lhs
    inner join sampled_lists as rhs on lhs.user_id = rhs.user_id and lhs.movie_id < rhs.movie_id
    group by all
)

select
    count(distinct popularity.movie_id) filter (popularity.raters > 0)
    / (select count(*) from cf_internal.popularity()) as coverage,
    avg(coalesce(popularity.raters, 0)) as popularity,
    (
        select 1 - cf_internal.exact_sum(pairs.lists * coalesce(similarities.content_similarity, 0)) / sum(pairs.lists)
        from pairs
        left join cf_internal.content_similarity('pairs') as similarities using (id, other_id)
    ) as variety
from query_table(lists) as listed
left join cf_internal.popularity() as popularity on listed.movie_id = popularity.movie_id;

-- An aggregate: 1.96 standard errors, which is half of a 95% interval for a mean.
create or replace temp macro cf_margin(value) as
round(1.96 * stddev_samp(value) / sqrt(count(value)), 12);

create or replace temp macro cf_mean(value) as
cf_internal.exact_sum(value) / count(value);

-- Result tables, filled for each run and fold.
create or replace temp table cf_user_scores (
    run integer, user_id varchar, ndcg double, precision double, recall double, map double, hit_rate double
);

create or replace temp table cf_list_scores (run integer, coverage double, popularity double, variety double);

create or replace temp table cf_rating_scores (run integer, ratings bigint, squared_error double, absolute_error double);

create or replace temp table cf_hits (run integer, user_id varchar, movie_id varchar, rank bigint, raters bigint, history bigint);

-- One row per run and user, averaged over folds.
create or replace temp view cf_user_means as
select
    run,
    user_id,
    cf_mean(ndcg) as ndcg,
    cf_mean(precision) as precision,
    cf_mean(recall) as recall,
    cf_mean(map) as map,
    cf_mean(hit_rate) as hit_rate
from cf_user_scores
group by run, user_id;
