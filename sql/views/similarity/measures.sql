-- The similarity measures, for both users and movies.

-- product / √(square × other_square), or NULL where either square is zero.
-- Rounding makes mathematically equal ratios compare equal, so that ids break the tie.
create or replace macro cf_internal.normalized_product(product, square, other_square) as
round(1e13 * (product::double / sqrt(nullif(square::double * other_square::double, 0)))) / 1e13;

-- From the sums over n shared rows. NULL if either variable is constant.
create or replace macro cf_internal.pearson(n, sum_x, sum_y, sum_xx, sum_yy, sum_xy) as
cf_internal.normalized_product(n * sum_xy - sum_x * sum_y, n * sum_xx - sum_x * sum_x, n * sum_yy - sum_y * sum_y);

-- 1 / (1 + Σ(x − y)²)
create or replace macro cf_internal.euclidean(sum_xx, sum_yy, sum_xy) as
1 / (1 + (sum_xx - 2 * sum_xy + sum_yy)::double);

-- The size of the intersection over the size of the union.
create or replace macro cf_internal.jaccard(overlap, size, other_size) as
overlap / (size + other_size - overlap);

-- `rating` as a decimal, or NULL if `other_rating` is NULL. In floating point, (3.7, 3.7, 3.7) has a nonzero variance.
create or replace macro cf_internal.paired_decimal(rating, other_rating) as
case when other_rating is not null then rating::decimal(19, 9) end;
