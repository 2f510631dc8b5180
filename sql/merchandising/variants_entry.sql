-- Returns the config entry that drops the variant `dropped_name`, or adds the struct `added_variant`, and so starts a new experiment. If the
-- variants were last changed by SQL, the entry also records the experiment that has been running with them.
with running as (
    select *, not is_recorded and variants is not null as is_unrecorded from cf_internal.running_experiment
),

next_experiment as (
    select
        (select greatest(max(experiment), 0) from main.experiments) + 1 + is_unrecorded::integer as experiment,
        nullif([
            variant for variant in list_append(variants, getvariable('added_variant')::struct(name varchar, share double, options varchar))
            if variant is not null and variant.name is distinct from getvariable('dropped_name')
        ], []) as variants
    from running
),

new_rows as (
    select
        experiment, variants, salt, cf_internal.utc_now() as ended_at,
        coalesce((select min(served_at) from main.served as served where served.experiment = running.experiment), ended_at) as started_at
    from running
    where is_unrecorded
    union all by name
    select *, md5(concat(experiment, variants::varchar)) as salt, cf_internal.utc_now() as started_at from next_experiment
)

select json_object('action', 'set_variants', 'experiments', list(new_rows order by experiment)) from new_rows;
