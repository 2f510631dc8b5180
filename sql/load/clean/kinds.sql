-- Creates cf_kinds: each event kind in cf_cleaned or in the map `weights`, with its meaning and weight. The weight comes from
-- `weights`, or else the map `stored_weights`, or else the default. A row with no kind gets the variable `default_kind`.
create or replace temp table cf_kind_spellings as
select kind as spelling, coalesce(nullif(cf_normalize_kind(kind), ''), getvariable('default_kind')) as normalized_kind
from (select distinct kind from cf_cleaned where problem is null);

create or replace temp table cf_kinds as
with explicit as (
    select cf_normalize_kind(unnest(map_keys(weights))) as kind, unnest(map_values(weights)) as weight
    from (select getvariable('weights')::map(varchar, double) as weights)
),

log_kinds as (
    select distinct normalized_kind as kind from cf_kind_spellings
)

select
    kind,
    coalesce(defaults.meaning, 'interest') as meaning,
    coalesce(explicit.weight, (getvariable('stored_weights')::map(varchar, double))[kind], defaults.weight) as weight,
    log_kinds.kind is not null as is_in_log,
    explicit.kind is not null as is_explicit
from log_kinds
full join explicit using (kind)
left join cf_default_event_kinds as defaults on defaults.name = coalesce(log_kinds.kind, explicit.kind);

select cf_raise_error(
    'missing_weight',
    format(
        'These kinds of event have no weight: {}. Set one for each, where a view is 1 and a purchase 5, or 0 to ignore it.',
        array_to_string(list(kind order by kind)[:20], ', ')
    ),
    'weights', example := {'weights': map_from_entries(list((kind, 1) order by kind)[:20])}
)
from cf_kinds
where weight is null
having count(*) > 0;

select cf_raise_error('invalid_choice', format(
    'weights names "{}", but the log has only: {}.',
    kind,
    (select string_agg(kind, ', ' order by kind) from cf_kinds where is_in_log)
), 'weights', kind)
from cf_kinds
where not is_in_log and kind not in (select name from cf_default_event_kinds)
    and not map_contains(getvariable('stored_weights')::map(varchar, double), kind);
