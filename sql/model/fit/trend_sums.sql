-- One row per movie: sums for recent popularity and trend ratio at the fitted horizons. They are additive over disjoint sets of
-- users.
create or replace temp view cf_trend_sums as
from cf_internal.trend_sums('cf_time_ranks', getvariable('fitted')['heat_horizon'], getvariable('fitted')['rise_horizon'])
where getvariable('is_dated');
