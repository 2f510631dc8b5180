-- The parts of a score that both queries and calibration (model/calibration/) compute. methods/ has the full formulas.

-- `total` is the sum of a user's terms for the movie.
create or replace macro cf_internal.score(boost, total, base) as
boost * total + base;

create or replace macro cf_internal.trend_boost(trend_ratio, rise_power) as
pow(trend_ratio, rise_power);

-- Ratings with equal timestamps span the ages from first_age to last_age, and each gets the mean of the two. The result is a
-- multiple of 2^−20, so that sums of its products are exact in any order.
create or replace macro cf_internal.source_weight(preference, first_age, last_age, recency) as
round(preference * pow((first_age + last_age) / 2, -recency) * 1048576) / 1048576;

-- The exponential decay of a purchase after `days`, for the method `again`.
create or replace macro cf_internal.decay(days, half_life) as
pow(0.5, days / half_life);

create or replace macro cf_internal.repeat_weight(trend_multiplier, repeat_rate) as
sqrt(coalesce(trend_multiplier, 1) * coalesce(repeat_rate, 1));
