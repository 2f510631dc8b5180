-- Replaces the placement `name` with `placement`. An entry with no `placement` drops it.
delete from main.placements where name = (getvariable('entry')::json ->> 'name');

insert into main.placements by name
select entry.name, unnest(entry.placement)
from (
    select from_json(getvariable('entry'), '{"name": "varchar", "placement": {"question": "varchar", "options": "varchar", "fields": "varchar[]"}}') as entry
)
where entry.placement is not null;
