-- Significance tests for experiments. The unit is a user, and the metric covers all of their events after their first list in the
-- experiment.

-- The lists served to known users, each with its experiment. A list that has a variant but no experiment id is matched by its time, and has
-- experiment 0 if none was running.
create or replace view cf_internal.experiment_lists as
select served.* exclude (experiment), case when served.variant is not null then coalesce(served.experiment, period.experiment, 0) end as experiment
from main.served as served
left join main.experiments as period on served.served_at >= period.started_at and served.served_at < coalesce(period.ended_at, 'infinity')
where served.user_id is not null;

-- One row per experiment and user. is_mixed marks a user who was served lists of several variants.
create or replace view cf_internal.experiment_users as
select
    experiment, user_id, min_by(variant, served_at) as variant, min(served_at) as entered_at, max(served_at) as last_list_at,
    min(variant) <> max(variant) as is_mixed
from cf_internal.experiment_lists
where experiment is not null
group by experiment, user_id;

-- One row per rating, or event with a positive weight. `amount` is a purchase's value, net of returns.
create or replace view cf_internal.positive_events as
select
    events.user_id, events.movie_id, events.happened_at, events.list_id, kinds.is_purchase, events.currency,
    case when kinds.is_purchase then events.value * (1 - events.returned / events.quantity) end as amount
from main.events as events
inner join cf_internal.event_kinds as kinds using (kind)
where kinds.event_weight > 0 and events.quantity > events.returned
union all by name
select user_id, movie_id, rated_at as happened_at, false as is_purchase from main.ratings where rating is not null;

-- A confidence sequence's half-width after n users, in standard errors (Waudby-Smith et al., 2021). It is narrowest near 5,000.
create or replace macro cf_internal.sequence_width(n, alpha) as
[sqrt(2 * (n * rho + 1) / (n * rho) * ln(sqrt(n * rho + 1) / alpha)) for rho in [(-2 * ln(alpha) + ln(1 - 2 * ln(alpha))) / 5000]][1];

-- One row per experiment, variant and look, which is an interim analysis. The last look is at the end of the data, and the others
-- are evenly spaced before it. `experiment_number` is one experiment, or NULL for all. For each user:
--
--   y          the metric from their first list to the look: revenue, or whether they bought, or the number of their other events
--   x          the same over the 180 days before that list
--   adjusted   y − θ (x − the mean of x), where θ = cov(x, y) / var(x), and both are capped. This is CUPED
--
-- For a variant with n users whose mean of `adjusted` is T, a control with m users and the mean C, and N users in all variants:
--
--   width          sequence_width(n + m, 5% / the number of non-control variants)
--   margin         width × √(var(adjusted) × (1 / n + 1 / m)), with the pooled variance. It tests T − C against 0
--   log_variance   the variance of ln(T / C) by the delta method, from each side's own variance:
--                  var_T(adjusted) / (n T²) + var_C(adjusted) / (m C²) + (2 k (cov_T(adjusted, x) / T − cov_C(adjusted, x) / C) + k² var(x)) / N
--                  where k = θ (1 / T − 1 / C). The terms in k are there because the mean of x is an estimate too
--   the interval   T / C × exp(± width × √log_variance) − 1, extended to 0 if |T − C| is within the margin
create or replace macro cf_internal.significance_tests(looks := 1, experiment_number := null) as table
with experiment_users as materialized (
    from cf_internal.experiment_users where coalesce(experiment = experiment_number::integer, true)
),

periods as materialized (
    select
        experiment, min(entered_at) as first_list_at, avg(is_mixed::integer) as mixed_share, count(*) as total_users,
        avg(epoch(entered_at)) as mean_entry, var_pop(epoch(entered_at)) as entry_variance, count(distinct variant) as variant_count,
        coalesce(any_value(period.variants), (from cf_internal.current_variants)) as variants,
        least(any_value(ended_at), greatest(max(last_list_at), (
            select max(happened_at) from cf_internal.positive_events where happened_at <= cf_internal.utc_now()
        ))) as period_end
    from experiment_users
    left join main.experiments as period using (experiment)
    group by experiment
),

user_events as materialized (
    select experiment, user_id, happened_at, happened_at >= entered_at as is_after, is_purchase, amount, currency
    from cf_internal.positive_events
    inner join experiment_users using (user_id)
    inner join periods using (experiment)
    where happened_at between entered_at - interval 180 days and period_end
),

-- Only the most frequent currency is summed. An event with no currency is assumed to be in it, if there is at most one.
currencies as (
    select experiment, min_by(currency, (-lines, currency)) as main_currency, count(*) as currencies
    from (select experiment, currency, count(*) as lines from user_events where amount is not null and currency is not null group by all)
    group by experiment
),

single_currency_events as materialized (
    select * replace (case when coalesce(currency = main_currency, coalesce(currencies, 0) < 2) then amount end as amount)
    from user_events
    left join currencies using (experiment)
),

primary_metrics as materialized (
    select experiment, any_value(main_currency) as currency, count(amount) filter (is_after) > 0 as has_revenue, case
        when count(amount) filter (is_after) >= greatest(0.9 * count(*) filter (is_after and is_purchase), 1) then 'revenue'
        when bool_or(is_after and is_purchase) then 'purchases'
        else 'clicks'
    end as judged_by
    from periods
    left join single_currency_events using (experiment)
    group by experiment
),

look_times as materialized (
    select experiment, look, period_end - to_seconds(epoch(period_end - first_list_at) * (1 - look / looks)) as as_of
    from periods, (select unnest(range(1, looks + 1)) as look)
),

-- Buyers and revenue as recorded, with no cap or adjustment.
sales as (
    select experiment, variant, look, count(distinct user_id) as buyers, sum(amount::decimal(24, 4))::double as revenue
    from single_currency_events
    inner join experiment_users using (experiment, user_id)
    inner join look_times using (experiment)
    where is_after and is_purchase and happened_at <= as_of
    group by experiment, variant, look
),

totals as (
    select
        experiment, look, user_id, sum(case when is_after then metric_value else 0 end)::double as y,
        sum(case when is_after then 0 else metric_value end)::double as x, any_value(judged_by) = 'purchases' as is_binary
    from (
        select *, case judged_by
            when 'revenue' then greatest(coalesce(amount, 0), 0) when 'purchases' then is_purchase::integer else (not is_purchase)::integer
        end::decimal(24, 4) as metric_value
        from single_currency_events
        inner join primary_metrics using (experiment)
    )
    inner join look_times using (experiment)
    where happened_at <= as_of
    group by experiment, look, user_id
),

user_metrics as materialized (
    select
        experiment, look, variant, epoch(entered_at) as entry_time,
        coalesce(case when is_binary then sign(y) else y end, 0) as y, coalesce(case when is_binary then sign(x) else x end, 0) as x
    from experiment_users
    inner join look_times using (experiment)
    left join totals using (experiment, look, user_id)
    where entered_at <= as_of
),

-- Winsorize at the 99th percentile. That is 0 if few users respond, so the cap is at least the 95th percentile of nonzero values.
caps as (
    select
        experiment, look, greatest(quantile_disc(y, 0.99), quantile_disc(nullif(y, 0), 0.95)) as y_cap,
        greatest(quantile_disc(x, 0.99), quantile_disc(nullif(x, 0), 0.95)) as x_cap
    from user_metrics
    group by experiment, look
),

capped as materialized (
    select user_metrics.* replace (least(y, y_cap) as y, least(x, x_cap) as x) from user_metrics inner join caps using (experiment, look)
),

pooled as (
    select
        experiment, look, count(*) as pooled_users, avg(x) as mean_x, var_pop(x) as x_variance, avg((y > 0)::integer) as response_rate,
        case when var_pop(x) > 1e-12 then covar_pop(y, x) / var_pop(x) else 0 end as theta,
        greatest(var_pop(y) - theta * covar_pop(y, x), 0) as variance
    from capped
    group by experiment, look
),

variant_stats as materialized (
    select
        *, mean_y - theta * (variant_mean_x - mean_x) as per_user,
        variant_y_variance - 2 * theta * variant_covariance + theta * theta * variant_x_variance as adjusted_variance,
        variant_covariance - theta * variant_x_variance as adjusted_covariance,
        first(variant) over (
            partition by experiment order by variant <> 'control', variant <> 'default', list_position([v.name for v in variants], variant), variant
        ) as control,
        coalesce(
            [v.share for v in variants if v.name = variant][1],
            case when variant in ('control', 'default') then 1 - list_sum([v.share for v in variants]) end
        ) as share
    from (
        select
            experiment, look, variant, count(*) as users, avg(y) as mean_y, avg(x) as variant_mean_x, avg(entry_time) as entry_time,
            var_pop(y) as variant_y_variance, var_pop(x) as variant_x_variance, covar_pop(y, x) as variant_covariance
        from capped
        group by experiment, look, variant
    )
    inner join pooled using (experiment, look)
    inner join periods using (experiment)
),

-- Checks of randomization: each variant's mean entry time must match the overall mean, and its user count must match its share.
assignment_checks as (
    select
        experiment,
        any_value(mixed_share) <= 0.05 and bool_and(abs(entry_time - mean_entry) <= 60 + 4.5 * sqrt(entry_variance / users)) as is_single_assignment,
        bool_and(share is not null) and (
            bool_or(abs(users - total_users * share) > 0.5 + 3.3 * sqrt(total_users * greatest(share * (1 - share), 0)))
            or any_value(total_users) * (1 - sum(share)) > 7
        ) as shares_are_off
    from variant_stats
    where look = looks
    group by experiment
),

compared as (
    select
        treatment.*,
        treatment.per_user - reference.per_user as difference,
        cf_internal.sequence_width(treatment.users + reference.users, 0.05 / greatest(treatment.variant_count - 1, 1)) as width,
        sqrt(treatment.variance * (1 / treatment.users + 1 / reference.users)) as standard_error,
        case when reference.per_user > 0 then reference.per_user end as baseline,
        case when treatment.per_user > 0 then treatment.per_user end as treatment_mean,
        reference.users as baseline_users, reference.adjusted_variance as baseline_variance, reference.adjusted_covariance as baseline_covariance,
        -- Below this sample size the normal approximation does not hold, so there is no verdict.
        least(treatment.users, reference.users) >= 100 and least(treatment.users, reference.users) * treatment.response_rate >= 10 and treatment.variance > 0 as has_min_sample
    from variant_stats as treatment
    left join variant_stats as reference
        on treatment.experiment = reference.experiment and treatment.look = reference.look and treatment.control = reference.variant and treatment.variant <> treatment.control
),

-- log_variance is NULL unless both means are positive.
delta_method as (
    select
        *, width * standard_error as margin, theta * (1 / treatment_mean - 1 / baseline) as k,
        adjusted_variance / (users * treatment_mean * treatment_mean) + baseline_variance / (baseline_users * baseline * baseline)
        + (2 * k * (adjusted_covariance / treatment_mean - baseline_covariance / baseline) + k * k * x_variance) / pooled_users as log_variance
    from compared
),

-- abs() guards against a rounding error below 0. The exponent is limited so that the bound is finite for a mean that is almost 0.
intervals as (
    select
        *, treatment_mean / baseline as ratio, exp(least(width * sqrt(abs(log_variance)), 50)) as error_factor,
        case when difference <= margin and ratio > error_factor then 0 else ratio / error_factor - 1 end as lower_bound,
        case when difference >= -margin and ratio * error_factor < 1 then 0 else ratio * error_factor - 1 end as upper_bound
    from delta_method
)

select
    experiment, variant, look, as_of, users as entrants, judged_by, currency, round(per_user, 9) as per_user,
    case
        when not is_single_assignment then null
        when variant = control then 'control'
        when has_min_sample and difference > margin and coalesce(lower_bound > 0, true) then 'better'
        when has_min_sample and difference < -margin and coalesce(upper_bound < 0, true) then 'worse'
        else 'too early to tell'
    end as verdict,
    case when is_single_assignment then round(difference / baseline, 9) end as lift,
    case when is_single_assignment and has_min_sample then round(lower_bound, 9) end as lift_low,
    case when is_single_assignment and has_min_sample then round(upper_bound, 9) end as lift_high,
    case when is_single_assignment and has_min_sample then round(margin / baseline, 9) end as detectable_lift,
    shares_are_off, coalesce(buyers, 0) as buyers, case when has_revenue then round(coalesce(revenue, 0) / users, 9) end as revenue_per_user
from intervals
left join sales using (experiment, variant, look)
inner join look_times using (experiment, look)
inner join primary_metrics using (experiment)
inner join assignment_checks using (experiment);
