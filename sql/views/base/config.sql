-- One row per setting. A NULL or a missing row is the default, and a value out of range is an error.
create or replace view cf_internal.validated_settings as
select
    defaults.name,
    defaults.read_by,
    case
        when settings.value is null then defaults.value
        when defaults.low is null or try_cast(settings.value as double) between defaults.low and defaults.high
            then settings.value
        else cf_internal.raise_error('invalid_setting', format(
            'The setting {} is {}, but must be from {:g} to {:g}. Change it, or set it to NULL for the default.',
            defaults.name, settings.value, defaults.low, defaults.high
        ), value := settings.value)
    end as value
from cf_internal.defaults
left join main.settings on defaults.name = settings.name;

-- One row and one column: a map from name to value of the settings that queries read.
create or replace view cf_internal.config as
select map(list(name), list(value)) as setting from cf_internal.validated_settings where read_by <> 'build';

-- One row: the noun that messages use for an item.
create or replace view cf_internal.item_noun as
select case when max(try_cast(value as double)) = 0 then 'item' else 'movie' end as noun
from main.settings
where name = 'films';
