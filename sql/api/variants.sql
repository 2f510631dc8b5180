-- The variants as `experiments` records them. NULL if there are none.
create or replace view cf_internal.current_variants as
select list({'name': name, 'share': share, 'options': options::varchar} order by position, name) as variants from main.variants;

-- One row: the running experiment's number and salt. If the variants were changed by SQL, these are the values that
-- merchandising/start_experiment.sql will assign to the next experiment.
create or replace view cf_internal.running_experiment as
select
    coalesce(running.experiment, last_experiment + 1) as experiment, current_state.variants, running.experiment is not null as is_recorded,
    coalesce(running.salt, md5(concat(last_experiment + 1, current_state.variants::varchar))) as salt
from cf_internal.current_variants as current_state
cross join (select greatest(max(experiment), 0) as last_experiment from main.experiments)
left join main.experiments as running on running.ended_at is null and running.variants = current_state.variants;

-- One row per variant, with its subrange of [0, 1]. Users outside all ranges get the default options, as the variant control, or default if
-- a variant has that name.
create or replace view cf_internal.variant_ranges as
with declared as (
    select name, options, experiment, salt, (sum(share::decimal(18, 9)) over (order by position, name))::double as high, high - share as low
    from main.variants, (select experiment, salt from cf_internal.running_experiment)
)

select name, options, experiment, salt, round(low, 9) as low, least(high, 1) as high from declared where round(low, 9) < 1
union all
select case when bool_or(name = 'control') then 'default' else 'control' end, '{}'::json, min(experiment), min(salt), max(high), 1
from declared
having max(high) < 1;

-- Hashes a user to (0, 1). A user who was first assigned as a visitor is hashed by the visitor id in assignment_visitors, and so stays in
-- the same variant.
create or replace macro cf_internal.assignment_hash(salt, who) as
(('0x' || md5(salt || ':' || coalesce(
    (select min(login.visitor) from cf_internal.assignment_visitors as login where login.user_id = who::varchar), who::varchar
))[:8])::uinteger + 0.5) / 4294967296;

create or replace macro variant_of(who) as (
    select min(variant_range.name)
    from cf_internal.variant_ranges as variant_range
    where cf_internal.assignment_hash(variant_range.salt, who) between variant_range.low and variant_range.high
);

comment on macro variant_of is 'A user''s variant in the running experiment, as the server has it. NULL if there are no variants.';
