-- One row: the lowest and highest rating in `counts` (rating, uses) that are not outliers.
-- A rating is an outlier, with all higher ones,
--   when the gap below it is over 3 times the span of the lower ratings (at least 4);
--   when that gap is over 1 span, and under 2% of ratings lie above it;
--   when the scale has few steps, and the step below is used 200 times as often as all above it,
--   or 20 times as often and across a gap that is wider than the one before.
-- Negative values, such as -1, are outliers if there is only one, or if they are under 0.5% of a scale with few steps.
create or replace macro cf_internal.inlier_range(counts) as table
with rating_steps as (
    select
        rating,
        uses,
        lag(rating) over ascending as previous_rating,
        lag(uses) over ascending as previous_count,
        previous_rating - first(rating) over (ascending rows 2 preceding) as previous_gap,
        row_number() over ascending as step,
        count(*) over () as step_count,
        sum(uses) over (order by rating desc) as count_above,
        count_above / sum(uses) over () as share_above,
        greatest(previous_rating - min(rating) over (), 4) as span
    from query_table(counts)
    where rating is not null
    window ascending as (order by rating)
)

select
    case
        when (count(*) filter (rating < 0) = 1 and count(*) >= 4)
            or (count(*) <= 25 and sum(uses) filter (rating < 0) < 0.005 * sum(uses))
            then min(rating) filter (rating >= 0)
        else min(rating)
    end as low,
    coalesce(min(previous_rating) filter (step > 2 and (
        (rating - previous_rating > 3 * span and share_above < 0.5)
        or (rating - previous_rating > span and share_above < 0.02)
        or (step_count <= 25 and share_above < 0.001 and previous_count >= 200 * count_above)
        or (
            step_count <= 25 and share_above < 0.01 and previous_count >= 20 * count_above
            and rating - previous_rating > 1.5 * previous_gap
        )
    )), max(rating)) as high
from rating_steps;
