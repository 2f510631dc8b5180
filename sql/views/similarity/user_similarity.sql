-- One row per two users with a movie in common. The measures are raw; measures.sql defines them.
create or replace view user_similarity as
with sizes as (
    select user_id, by_rating, count(*) as size from cf_internal.comparable_ratings group by user_id, by_rating
)

select
    sums.user_id,
    sums.other_user_id,
    sums.overlap,
    cf_internal.pearson(n, sum_x, sum_y, sum_xx, sum_yy, sum_xy) as pearson,
    case
        when subject.by_rating then cf_internal.normalized_product(sum_xy, sum_xx, sum_yy)
        else cf_internal.normalized_product(sums.overlap, subject.size, other.size)
    end as cosine,
    cf_internal.euclidean(sum_xx, sum_yy, sum_xy) as euclidean,
    cf_internal.jaccard(sums.overlap, subject.size, other.size) as jaccard
from cf_internal.exact_user_sums as sums
inner join sizes as subject on sums.user_id = subject.user_id
inner join sizes as other on sums.other_user_id = other.user_id;

comment on view user_similarity is
'One row per two users with a movie in common, in both directions. Measures are raw, and NULL where undefined.';
comment on column user_similarity.user_id is 'One user.';
comment on column user_similarity.other_user_id is 'The other user.';
comment on column user_similarity.overlap is 'Movies in common.';
comment on column user_similarity.pearson is 'Correlation over the movies in common, about their means there.';
comment on column user_similarity.cosine is 'Over the movies in common; with no ratings, over who has what.';
comment on column user_similarity.euclidean is '1 / (1 + squared distance) over the movies in common.';
comment on column user_similarity.jaccard is 'Movies in common, as a share of those that either rated.';
