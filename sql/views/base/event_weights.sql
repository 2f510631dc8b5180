-- One row per event kind that is either loaded (it has a setting weight_KIND) or a default kind. Its event weight is its
-- weight divided by the largest weight of a loaded kind. polarity is 1 for a purchase or a like, and -1 for a dislike.
create or replace view cf_internal.event_kinds as
with configured_weights as (
    select name[8:] as name, value::double as weight from main.settings where starts_with(name, 'weight_')
),

weighted_kinds as (
    select
        name,
        coalesce(default_kind.meaning, 'interest') as meaning,
        coalesce(configured_weights.weight, default_kind.weight) as weight,
        configured_weights.name is not null as is_loaded
    from configured_weights
    full join cf_internal.default_event_kinds as default_kind using (name)
)

select
    name as kind,
    meaning = 'purchase' as is_purchase,
    meaning,
    not is_loaded and meaning <> 'return' as is_new,
    case when meaning in ('purchase', 'like') then 1 when meaning = 'dislike' and weight < 0 then -1 end as polarity,
    case
        when weight between -1e9 and 1e9 then weight / coalesce(max(weight) filter (is_loaded and weight > 0) over (), 5)
        when weight is not null then cf_internal.raise_error(
            'invalid_setting', format('The setting weight_{} must be from -1e9 to 1e9; got {}.', name, weight), value := weight
        )
    end as event_weight
from weighted_kinds;

-- One row per event that affects scores: not a return, not fully returned, and with a nonzero event weight.
create or replace view cf_internal.effective_events as
select
    events.user_id,
    events.movie_id,
    events.happened_at,
    events.order_id,
    kinds.is_purchase,
    kinds.polarity,
    events.quantity - events.returned as quantity,
    kinds.event_weight
from main.events as events
inner join cf_internal.event_kinds as kinds on events.kind = kinds.kind
where events.quantity > events.returned and kinds.event_weight <> 0;

-- Aggregate: the total weight of the effective events of one user and movie. A bulk purchase is weaker evidence than repeat
-- purchases, so a purchase counts the logarithm of its quantity. Any other quantity is an event count. A dislike overrides
-- all other events, until a later like or purchase cancels it.
create or replace macro cf_internal.total_event_weight(event_weight, quantity, is_purchase, polarity, happened_at) as
case
    when max_by(polarity, (coalesce(happened_at, 'infinity'), -polarity)) < 0 then -1
    else sum(round(1024 * event_weight * case
        when is_purchase then 1 + log10(greatest(quantity, 1))
        when polarity < 0 then 0
        else quantity
    end)) / 1024
end;
