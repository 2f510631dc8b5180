-- Converts the times in cf_parsed to UTC from each row's zone, which is a tz database name, a city or a region.
with spellings as (
    select distinct zone as spelling, coalesce(map {
        'Eastern': 'New_York', 'Central': 'Chicago', 'Mountain': 'Denver', 'Pacific': 'Los_Angeles', 'Atlantic': 'Halifax',
        'Alaska': 'Anchorage', 'Hawaii': 'Honolulu', 'Arizona': 'Phoenix', 'Indiana': 'Indianapolis', 'Newfoundland': 'St_Johns',
        'Saskatchewan': 'Regina', 'Edinburgh': 'London', 'Osaka': 'Tokyo', 'Sapporo': 'Tokyo', 'Wellington': 'Auckland'
    }[regexp_extract(zone, '^(\w+)($| Time| \()', 1)], replace(zone, ' ', '_')) as zone_name
    from cf_parsed
    where zone is not null
),

zones as materialized (
    select spelling, min(name) as name
    from spellings
    left join pg_timezone_names() on lower(name) = lower(zone_name) or ends_with(lower(name), '/' || lower(zone_name))
    group by spelling
)

update cf_parsed
set
    rated_at = if(name is null, rated_at, timezone('UTC', timezone(name, rated_at))),
    problem = coalesce(problem, if(name is null, format('the time zone "{}" is not known', zone[:40]), null))
from zones
where zone = spelling;
