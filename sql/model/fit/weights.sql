-- Content-based weights: from each movie to its most similar movies, and to each cold movie from its most similar movies.
-- agreement, the share of solved weight on content-similar pairs, measures how predictive content is in this data set. A source
-- movie's content-based weights shrink as its rater count grows.
create or replace temp table cf_content_weights as
with edges as (
    select other_key as movie_key, movie_key as neighbor_key, cosine, false as is_guaranteed from cf_content_similarity
    union all
    select content.movie_key, content.other_key, content.cosine, true
    from cf_content_similarity as content
    inner join cf_movies as movies on content.movie_key = movies.movie_key
    where movies.preference_count < getvariable('cold_item_raters') and content.rank <= getvariable('cold_item_neighbors')
),

normalizers as (
    select movie_key as neighbor_key, cf_internal.exact_sum(cosine * cosine) + getvariable('content_prior') as normalizer
    from cf_content_similarity
    group by movie_key
),

agreement as (
    select greatest(
        cf_internal.exact_sum(case when content.cosine is not null then solved.weight end)
        / nullif(cf_internal.exact_sum(solved.weight), 0),
        getvariable('min_agreement')
    ) as share
    from cf_solved_weights as solved
    inner join normalizers on solved.neighbor_key = normalizers.neighbor_key
    left join cf_content_similarity as content
        on solved.neighbor_key = content.movie_key and solved.movie_key = content.other_key
)

select
    edges.movie_key,
    edges.neighbor_key,
    any_value(
        cf_setting('model_lending') * sqrt(agreement.share) * edges.cosine * edges.cosine / normalizers.normalizer
        / pow(1 + sources.preference_count / getvariable('content_raters'), getvariable('content_power'))
    ) as weight,
    bool_or(edges.is_guaranteed) as is_guaranteed
from edges
inner join normalizers on edges.neighbor_key = normalizers.neighbor_key
inner join cf_movies as sources on edges.neighbor_key = sources.movie_key
cross join agreement
where cf_setting('model_lending') > 0
group by edges.movie_key, edges.neighbor_key;

-- Solved plus content-based weights, discounted by the target movie's popularity. Each source movie keeps its model_max_weights
-- largest, which bounds the scoring cost, plus at most as many guaranteed weights to cold movies.
create or replace temp table cf_weights as
with combined_weights as (
    select
        movie_key,
        neighbor_key,
        cf_discount_by_popularity(coalesce(solved.weight, 0) + coalesce(content_based.weight, 0), movies.preference_count) as weight,
        coalesce(content_based.weight, 0) > coalesce(solved.weight, 0) as is_content_based,
        coalesce(content_based.is_guaranteed, false) as is_guaranteed
    from cf_solved_weights as solved
    full join cf_content_weights as content_based using (movie_key, neighbor_key)
    inner join cf_movies as movies using (movie_key)
),

ranked_weights as (
    select *, row_number() over (partition by neighbor_key order by weight desc, movie_key) as weight_rank from combined_weights
)

select movie_key, neighbor_key, weight, is_content_based from ranked_weights where weight_rank <= cf_setting('model_max_weights')
union all
select movie_key, neighbor_key, weight, is_content_based
from ranked_weights
where weight_rank > cf_setting('model_max_weights') and is_guaranteed
qualify row_number() over (partition by neighbor_key order by weight_rank) <= cf_setting('model_max_weights');
