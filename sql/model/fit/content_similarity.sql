-- The movie_key range of each block.
create or replace temp macro cf_block_ranges() as table
with movie_blocks as (
    select movie_key, sum(count(*)) over (order by movie_key) // getvariable('block_features') as block
    from cf_features
    group by movie_key
)

select min(movie_key) as first_key, max(movie_key) as last_key
from movie_blocks
group by block
order by block;

-- Inserts the nearest neighbors of one block's movies by feature cosine. Shared groups generate the candidates, which are then
-- scored on all features. Ties go to the movie with more raters.
create temp table if not exists cf_content_similarity (movie_key integer, other_key integer, cosine double, rank integer);

insert into cf_content_similarity
with group_pairs as (
    select lhs.movie_key, rhs.movie_key as other_key, sum(lhs.weight * rhs.weight) as cosine
    from cf_features as lhs
    inner join cf_features as rhs on lhs.group_key = rhs.group_key and lhs.movie_key <> rhs.movie_key
    where lhs.movie_key between getvariable('first_key') and getvariable('last_key')
    group by lhs.movie_key, rhs.movie_key
),

candidates as (
    select
        movie_key,
        unnest(max_by(other_key, cf_sort_key(cosine, other_key), 2 * getvariable('content_neighbors'))) as other_key
    from group_pairs
    group by movie_key
),

-- Aggregating into lists forces the join order, so that only candidate pairs are joined.
candidate_features as (
    select movie_key, candidates.other_key, unnest(lhs.keys) as feature_key, unnest(lhs.weights) as weight
    from candidates
    inner join (
        select movie_key, list(feature_key) as keys, list(weight) as weights
        from cf_features
        where movie_key between getvariable('first_key') and getvariable('last_key')
        group by movie_key
    ) as lhs using (movie_key)
)

select
    lhs.movie_key,
    lhs.other_key,
    sum(lhs.weight * rhs.weight) as cosine,
    row_number() over (partition by lhs.movie_key order by cosine desc, lhs.other_key) as rank
from candidate_features as lhs
inner join cf_features as rhs on lhs.other_key = rhs.movie_key and lhs.feature_key = rhs.feature_key
group by lhs.movie_key, lhs.other_key
qualify rank <= getvariable('content_neighbors');
