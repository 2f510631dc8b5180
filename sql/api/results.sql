create or replace view cf_internal.main_currency as
select min_by(currency, (-lines, currency)) from (select currency, count(*) as lines from main.events where currency is not null group by currency);

-- The lists that were served with no user, as before consent, and that a user's event later referenced. Each belongs to the first such
-- user. It is in no experiment, since that user's variant was not applied to it.
create or replace view cf_internal.claimed_lists as
select served.list_id, claims.user_id, served_at, question, placement, movie_ids
from main.served as served
inner join (
    select list_id, min_by(user_id, (happened_at, user_id)) as user_id
    from main.events
    where list_id is not null and user_id is not null
    group by list_id
) as claims on served.list_id = claims.list_id
where served.user_id is null;

-- One row per list with an attributed event: whether it led to a click or a purchase, and its revenue. A click is any positive event other
-- than a purchase. An event is attributed to one list, by the first rule that applies:
--   1. its list_id, unless that list was served to another user;
--   2. the list of the user's latest click on the item that rule 1 attributes, within credit_days;
--   3. the latest list that showed the item to the user, within credit_days.
-- An experiment's lists get no credit for events after its end.
create or replace view cf_internal.attributed_events as
with positive_events as materialized (
    from cf_internal.positive_events where list_id is not null or happened_at >= (select min(served_at) from main.served)
),

referenced_lists as materialized (
    select distinct list_id, user_id from main.served semi join positive_events using (list_id)
),

events_with_lists as materialized (
    select positive_events.* replace (referenced_lists.list_id as list_id)
    from positive_events
    left join referenced_lists
        on positive_events.list_id = referenced_lists.list_id and coalesce(positive_events.user_id = referenced_lists.user_id, true)
),

clicks as (
    select user_id, movie_id, happened_at, max(list_id) as list_id
    from events_with_lists
    where list_id is not null and not is_purchase
    group by user_id, movie_id, happened_at
),

impressions as (
    from (
        select list_id, user_id, served_at, unnest(movie_ids) as movie_id
        from (from main.served union all by name from cf_internal.claimed_lists) as user_lists
        semi join positive_events using (user_id)
    )
    semi join positive_events using (user_id, movie_id)
),

attribution_window as materialized (
    select 86400 * setting['credit_days']::double as window_seconds from cf_internal.config
),

matched_events as (
    select
        events.* replace (case
            when events.list_id is not null then events.list_id
            when epoch(events.happened_at - clicks.happened_at) <= window_seconds then clicks.list_id
            when epoch(events.happened_at - impressions.served_at) <= window_seconds then impressions.list_id
        end as list_id)
    from events_with_lists as events
    asof left join clicks
        on events.user_id = clicks.user_id and events.movie_id = clicks.movie_id and events.happened_at >= clicks.happened_at
    asof left join impressions
        on events.user_id = impressions.user_id and events.movie_id = impressions.movie_id and events.happened_at >= impressions.served_at
    cross join attribution_window
),

attributed as (
    from matched_events where list_id is not null
)

select
    list_id, max((not is_purchase)::integer) as clicked, max(is_purchase::integer) as bought,
    sum(amount::decimal(24, 4)) filter (coalesce(currency = (from cf_internal.main_currency), true)) as revenue
from attributed
left join (
    select list_id, max(ended_at) as ended_at
    from cf_internal.experiment_lists inner join main.experiments using (experiment)
    where list_id in (select list_id from attributed)
    group by list_id
) using (list_id)
where coalesce(happened_at <= ended_at, true)
group by list_id;

-- One row per experiment, variant, query type and placement. A rate is the mean, over users, of the share of their lists with an attributed
-- event, so each user has equal weight. Rates are descriptive. The verdict is per variant, from experiments.sql.
create or replace view results as
with user_rates as (
    select
        experiment, variant, question, placement, count(*) as lists, avg(coalesce(clicked, 0)) as clicked, avg(coalesce(bought, 0)) as bought,
        sum(revenue) as revenue
    from (from cf_internal.experiment_lists union all by name from cf_internal.claimed_lists)
    left join cf_internal.attributed_events using (list_id)
    group by experiment, variant, question, placement, user_id
),

variant_totals as (
    select
        experiment, variant, question, placement, count(*) as users, sum(lists)::bigint as lists,
        cf_internal.exact_sum(clicked) / count(*) as click_rate, cf_internal.exact_sum(bought) / count(*) as purchase_rate,
        sum(revenue)::double as credited_revenue
    from user_rates
    group by experiment, variant, question, placement
)

select
    experiment, variant, verdict, judged_by, entrants, per_user, lift, lift_low, lift_high, detectable_lift, as_of,
    coalesce(shares_are_off, false) as shares_are_off, question, placement, users, lists, click_rate, purchase_rate, credited_revenue,
    coalesce(currency, (from cf_internal.main_currency)) as currency, buyers, revenue_per_user
from variant_totals
left join cf_internal.significance_tests() using (experiment, variant)
order by experiment desc nulls last, verdict is distinct from 'control', variant, question, placement;

comment on view results is 'One row per experiment, variant, question and placement: the variant''s verdict, and the click and purchase rates of those lists.';
comment on column results.experiment is 'As in experiments; 0 for a variant''s lists served outside any experiment; NULL for lists with no variant.';
comment on column results.variant is 'The variant, or NULL for lists that no variant could have changed, or that were served with no user.';
comment on column results.verdict is 'control, better, worse, or too early to tell. NULL if the users were not assigned to the variants at one time.';
comment on column results.judged_by is 'revenue; purchases if they have no values; or clicks if there are none.';
comment on column results.entrants is 'The variant''s users, over all questions.';
comment on column results.per_user is 'Their mean revenue, share who bought, or number of clicks, since their first lists. It is capped and adjusted.';
comment on column results.lift is 'per_user divided by the control''s, minus 1. 0.05 means 5% higher.';
comment on column results.lift_low is 'The lower bound of the lift''s 95% confidence sequence, by the delta method. NULL while too few have responded, or if either per_user is 0.';
comment on column results.lift_high is 'The upper bound of that sequence.';
comment on column results.detectable_lift is 'Approximately the smallest lift that would be significant with the data so far.';
comment on column results.as_of is 'The end of the measured period, in UTC.';
comment on column results.shares_are_off is 'Sample ratio mismatch: whether the variants'' user counts differ significantly from their shares.';
comment on column results.question is 'As in served.';
comment on column results.placement is 'As in served.';
comment on column results.users is 'The number of users who were served such a list.';
comment on column results.lists is 'The number of lists served.';
comment on column results.click_rate is 'The mean, over users, of the share of their lists that led to a click.';
comment on column results.purchase_rate is 'The same for lists that led to a purchase.';
comment on column results.credited_revenue is 'The value of those purchases.';
comment on column results.currency is 'The most frequent currency, if any is known. Amounts in other currencies are excluded.';
comment on column results.buyers is 'The number of entrants who bought anything since their first lists, and did not return it.';
comment on column results.revenue_per_user is 'The entrants'' revenue since their first lists, divided by their number, with no cap or adjustment. NULL if no purchase has a value.';
