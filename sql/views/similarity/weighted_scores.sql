-- One row per user and unseen movie that one of their neighbors rated: the table in chapter 2 of the textbook.
-- The cutoffs are the settings that start with textbook_. Ties are broken by id as text.
create or replace view weighted_scores as
with cutoffs as materialized (
    select
        case
            when scale.is_implicit then 'cosine'
            when scale.low = scale.high then 'jaccard'
            else lower(setting['textbook_measure'])
        end as measure,
        setting['textbook_min_overlap']::bigint as min_overlap,
        setting['textbook_candidates']::bigint as candidates,
        setting['textbook_min_similarity']::double as min_similarity,
        setting['textbook_shrinkage']::double as shrinkage,
        setting['textbook_neighbors']::bigint as neighbors
    from cf_internal.config, cf_internal.scale
),

-- The users with most movies in common.
candidates as (
    select
        user_id,
        other_user_id,
        overlap,
        cutoffs.*,
        map {'pearson': pearson, 'cosine': cosine, 'euclidean': euclidean, 'jaccard': jaccard}[measure] as raw_similarity
    from main.user_similarity, cutoffs
    where overlap >= min_overlap
    qualify row_number() over (partition by user_id order by overlap desc, other_user_id) <= cutoffs.candidates
),

shrunk as (
    select user_id, other_user_id, neighbors, round(raw_similarity * (overlap / (overlap + shrinkage)), 13) as similarity
    from candidates
    where raw_similarity >= min_similarity and (raw_similarity <> 0 or min_similarity < 0)
),

-- The most similar of those.
neighbors as (
    from shrunk
    qualify row_number() over (partition by user_id order by similarity desc, other_user_id) <= shrunk.neighbors
)

select
    neighbors.user_id,
    other.movie_id,
    cf_internal.exact_sum(similarity) as sum_similarity,
    cf_internal.exact_sum(similarity * other.rating) as sum_weighted_rating,
    cf_internal.weighted_mean(similarity, other.rating) as predicted_rating,
    count(*) as support
from neighbors
inner join cf_internal.comparable_ratings as other on neighbors.other_user_id = other.user_id
left join main.ratings as seen on neighbors.user_id = seen.user_id and other.movie_id = seen.movie_id
where seen.movie_id is null
group by neighbors.user_id, other.movie_id;

comment on view weighted_scores is
'One row per user and unseen movie that one of their neighbors rated, by the textbook method.';
comment on column weighted_scores.user_id is 'The user.';
comment on column weighted_scores.movie_id is 'A movie they have not seen.';
comment on column weighted_scores.sum_similarity is 'Σ similarity over the neighbors who rated it.';
comment on column weighted_scores.sum_weighted_rating is 'Σ similarity × rating over the same.';
comment on column weighted_scores.predicted_rating is 'The second sum over the first. NULL if the first is not positive.';
comment on column weighted_scores.support is 'Neighbors who rated it.';
