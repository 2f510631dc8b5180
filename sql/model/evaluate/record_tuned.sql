-- Records that tune is about to change the setting `name` to `value`. If tune also set the current value, earlier_value is
-- unchanged.
create or replace temp table cf_tuned_entry as
select
    getvariable('name') as name,
    getvariable('value') as value,
    if(tuned_settings.name is null, settings.value, tuned_settings.previous_value) as previous_value,
    (select max(latest) from cf_internal.daily_activity) as data_cutoff
from (select 1)
left join main.settings on settings.name = getvariable('name')
left join cf_internal.tuned_settings on settings.name = tuned_settings.name and settings.value = tuned_settings.value;

delete from cf_internal.tuned_settings where name = getvariable('name');

insert into cf_internal.tuned_settings from cf_tuned_entry;
