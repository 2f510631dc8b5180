-- The hyperparameters to use when the build has too little data to calibrate them. The keys are stored in the model.
--   recency                       a rating's weight is multiplied by age^−recency
--   heat_weight, heat_horizon     the coefficient of recent_popularity in a score, and its decay scale as a share of the rows
--   rise_power, rise_horizon      the exponent of trend_ratio, which multiplies a score, and its decay scale
--   again_half_life, again_share  a purchase's half-life in days, and the weight of repeat purchases relative to new items
create or replace macro cf_internal.default_hyperparameters(is_dated) as
map {
    'recency': 0.7 * is_dated::integer, 'heat_weight': is_dated::integer, 'heat_horizon': 0.03,
    'rise_power': is_dated::integer, 'rise_horizon': 0.05, 'again_half_life': 90, 'again_share': 1
}::map(varchar, double);

-- One row: the model's hyperparameters.
create or replace view cf_internal.fitted as
select coalesce(any_value(fitted), cf_internal.default_hyperparameters(any_value(is_dated) is true)) as fitted
from cf_internal.model;
