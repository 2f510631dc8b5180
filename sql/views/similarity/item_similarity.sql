-- One row per two movies with a rater in common. The measures are raw; measures.sql defines them.
create or replace view item_similarity as
with pairs as (
    select
        subject.movie_id,
        other.movie_id as other_movie_id,
        cf_internal.paired_decimal(subject.rating, other.rating) as x,
        cf_internal.paired_decimal(other.rating, subject.rating) as y
    from cf_internal.comparable_ratings as subject
    inner join cf_internal.comparable_ratings as other on subject.user_id = other.user_id and subject.movie_id <> other.movie_id
),

sums as (
    select
        movie_id,
        other_movie_id,
        count(*) as overlap,
        count(x) as n,
        sum(x) as sum_x,
        sum(y) as sum_y,
        sum(x * x) as sum_xx,
        sum(y * y) as sum_yy,
        sum(x * y) as sum_xy
    from pairs
    group by movie_id, other_movie_id
),

sizes as (
    select movie_id, by_rating, count(*) as size from cf_internal.comparable_ratings group by movie_id, by_rating
)

select
    sums.movie_id,
    sums.other_movie_id,
    sums.overlap,
    cf_internal.pearson(n, sum_x, sum_y, sum_xx, sum_yy, sum_xy) as pearson,
    case
        when subject.by_rating then cf_internal.normalized_product(sum_xy, sum_xx, sum_yy)
        else cf_internal.normalized_product(sums.overlap, subject.size, other.size)
    end as cosine,
    cf_internal.euclidean(sum_xx, sum_yy, sum_xy) as euclidean,
    cf_internal.jaccard(sums.overlap, subject.size, other.size) as jaccard
from sums
inner join sizes as subject on sums.movie_id = subject.movie_id
inner join sizes as other on sums.other_movie_id = other.movie_id;

comment on view item_similarity is
'One row per two movies with a rater in common, in both directions. Measures are raw, and NULL where undefined.';
comment on column item_similarity.movie_id is 'One movie.';
comment on column item_similarity.other_movie_id is 'The other movie.';
comment on column item_similarity.overlap is 'Raters in common.';
comment on column item_similarity.pearson is 'Correlation over the raters in common, about their means there.';
comment on column item_similarity.cosine is 'Over the raters in common; with no ratings, over who has what.';
comment on column item_similarity.euclidean is '1 / (1 + squared distance) over the raters in common.';
comment on column item_similarity.jaccard is 'Raters in common, as a share of those who rated either.';
