-- Marks as bad the rows of cf_parsed whose rating is outside the scale. The variables low and high are the
-- scale's bounds. If they are NULL, the bounds are inferred from the distribution of the ratings.
create or replace temp table cf_bounds as
with rating_counts as (
    select rating, sum(uses) as uses from cf_numbers where problem is null group by rating
)

select coalesce(getvariable('low'), low) as low, coalesce(getvariable('high'), high) as high
from cf_inlier_range('rating_counts');

update cf_parsed
set
    problem = format('the rating {:g} is outside the scale, {:g} to {:g}', rating, cf_bounds.low, cf_bounds.high),
    content = concat_ws(', ', user_id, movie_id, id, title, rating, rated_at)
from cf_bounds
where problem is null and rating not between cf_bounds.low and cf_bounds.high;
