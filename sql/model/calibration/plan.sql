-- Calibration fits the parameters of views/base/fitted.sql. It fits weights on the first 90% of a user sample, takes validation
-- points (cases) from the last 10%, and searches for the parameters that best predict each user's next movies.
-- cfduck/model/fit.py defines the order of the scripts in this directory.

-- Reuse the previous build's parameters unless the data size has changed by 10% or a setting that affects them has changed. tune
-- sets cf_reuse_calibration to ignore changed settings.
set variable fitted = (
    select fitted
    from cf_internal.model
    where
        abs(getvariable('preference_count') / fitted['opinions'] - 1) < 0.1 and is_dated = getvariable('is_dated')
        and (getvariable('cf_reuse_calibration') is not null or not exists (
            from cf_internal.validated_settings as current_settings
            where (current_settings.read_by <> 'query' or current_settings.name in ('recency', 'trend', 'again_half_life', 'again_share'))
                and current_settings.value is distinct from model.settings[current_settings.name]
        ))
);

set variable needs_calibration = getvariable('fitted') is null and cf_setting('model_trial_rows') > 0
    and getvariable('preference_count') >= 5 * cf_setting('model_min_ratings');

-- Users are sampled to bound the number of rows and of pairs.
set variable sampled_share = (
    select least(cf_setting('model_trial_rows') / preference_count, 100 * cf_setting('model_trial_rows') / pairs) from cf_user_totals
);

set variable total_preference_count = getvariable('preference_count');

-- Upper bounds on the number of cases, and on the total length of their histories.
set variable max_cases = 4000;
set variable max_case_rows = 200000;

-- The minimum evidence: users, and cases with a hit among their candidates.
set variable min_users = 25;
set variable min_cases = 60;

-- The relative gain required over the defaults. The best of many configurations gains by chance, more so with more parameters.
set variable min_gain = if(getvariable('is_dated'), 0.025, 0.005);

set variable recencies = [0, 0.3, 0.6, 0.9, 1.2];
set variable horizons = [0.003 * pow(100, step / 8) for step in range(9)];
