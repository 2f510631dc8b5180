-- Adds a block to the lower triangles of G, scaled to a unit diagonal, and of H, as shrunk cosines.
create temp table if not exists cf_pairs as
with wide as (select 0::float as lead, 0::float as residual),

-- Unordered implicit data has the most pairs, and these two columns are all zero, so use the smallest type.
narrow as (select 0::tinyint as lead, 0::tinyint as residual)

select 0 as movie_key, 0 as other_key, 0::float as product, *
from query_table(if(getvariable('is_ordered') or getvariable('has_residuals'), 'wide', 'narrow'))
limit 0;

insert into cf_pairs
select
    sums.movie_key,
    sums.other_key,
    (sums.product / (lhs.norm * rhs.norm))::float as scaled,
    sums.lead / (lhs.norm * rhs.norm),
    (sums.residual / (lhs.residual_norm * rhs.residual_norm))::float as scaled_residual
from cf_pair_sums as sums
inner join cf_diagonals as lhs on sums.movie_key = lhs.movie_key
inner join cf_diagonals as rhs on sums.other_key = rhs.movie_key
where abs(scaled) >= getvariable('min_product') or scaled_residual >= getvariable('min_residual_similarity');
