-- Returns whether the numbers in cf_numbers are counts, such as plays, rather than ratings. Ratings spread over their scale,
-- and one or two outliers are not a long tail. Counts are never negative, and meet one of these conditions:
--   five or more values, with 0.5% of the rows, exceed 10, and the median is in the bottom 15% of the range;
--   a tenth of the rows, with two or more values, exceed ten times the median;
--   half the rows are 1, there are seven or more integer values, and frequency decreases up to 5.
with histogram as (
    select rating, sum(uses) as uses from cf_numbers where rating is not null group by rating
),

cumulative as (
    select
        *,
        sum(uses) over (order by rating) / sum(uses) over () as cumulative_share,
        uses < lag(uses) over (order by rating) as is_rarer
    from histogram
),

median_value as (
    select min(rating) as median from cumulative where cumulative_share >= 0.5
),

distribution as (
    select
        min(rating) >= 0 as is_nonnegative,
        count(*) filter (rating > 10) >= 5 and sum(uses) filter (rating > 10) >= 0.005 * sum(uses) as has_tail,
        any_value(median) - min(rating) < 0.15 * (max(rating) - min(rating)) as has_low_median,
        -- Outliers above a scale of 0 to 100 would also make the median low.
        max(rating) <= 100 or count(*) filter (rating > 100) >= 3 or any_value(median) < 15 as is_not_percentage,
        any_value(median) > 0 and count(*) filter (rating > 10 * median) >= 2
        and sum(uses) filter (rating > 10 * median) >= 0.1 * sum(uses) as is_skewed,
        min(rating) = 1 and min(cumulative_share) >= 0.5 and count(*) >= 7 and sum(uses) >= 100
        and bool_and(rating = round(rating)) and bool_and(is_rarer) filter (rating <= 5) as decreases_from_one
    from cumulative, median_value
)

select coalesce(is_nonnegative and ((has_tail and has_low_median and is_not_percentage) or is_skewed or decreases_from_one), false)
from distribution;
