-- Aggregate: a sum that does not depend on the order of its terms. A parallel floating-point sum does.
create or replace macro cf_internal.exact_sum(term) as
sum(term::decimal(38, 18))::double;

-- Aggregate: Σ(similarity × rating) / Σ similarity, or NULL if the denominator is not positive. Rounding makes
-- mathematically equal means compare equal.
create or replace macro cf_internal.weighted_mean(similarity, rating) as
round(
    cf_internal.exact_sum(similarity * rating)
    / nullif(greatest(cf_internal.exact_sum(case when rating is not null then similarity end), 0), 0),
    11
);
