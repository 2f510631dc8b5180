-- One row per setting that a build reads.
create or replace view cf_internal.build_settings as
select name, value from cf_internal.validated_settings where read_by <> 'query'
union all
select name, value from main.settings where starts_with(name, 'weight_');

-- One row: when the model was built, and what has changed since.
create or replace view model_status as
with changed as (
    select settings.name
    from cf_internal.build_settings as settings, cf_internal.model
    where try_cast(settings.value as double) is distinct from try_cast(model.settings[settings.name] as double)
)

select
    model.built_at,
    model.ratings as ratings_at_build,
    current.ratings as ratings_now,
    model.fingerprint <> current.fingerprint and not exists (from cf_internal.spark_rating_stats) as ratings_changed,
    coalesce(model.auto_method, 'user') as auto_method,
    case when model.built_at is not null then exists (from changed) end as settings_changed,
    model.is_dated,
    exists (from cf_internal.spark_rating_stats) as on_spark,
    model.fitted
from cf_internal.fingerprint as current
left join cf_internal.model on true;

comment on view model_status is
'One row: when the learned model was built, and whether ratings or settings have changed since.';
comment on column model_status.built_at is 'In UTC. NULL if no model is built.';
comment on column model_status.ratings_at_build is 'Rows in ratings at that time.';
comment on column model_status.ratings_now is 'Rows in ratings now.';
comment on column model_status.ratings_changed is 'Whether any row was inserted, updated or deleted since.';
comment on column model_status.auto_method is 'The method that auto resolves to.';
comment on column model_status.settings_changed is 'Whether a setting that the build reads has changed since.';
comment on column model_status.is_dated is 'Whether the model was built from histories in time order.';
comment on column model_status.on_spark is 'Whether the model was fitted on Spark, to ratings that are not in this file.';
comment on column model_status.fitted is
'The calibrated hyperparameters, by name. Includes ndcg, trending_ndcg and cases if there was enough data to calibrate.';
