-- Replaces each HTML entity with its value in the map `entities`. In attributes, which are JSON, the value is escaped.
create or replace temp macro cf_unescaped(cell, is_json) as
list_reduce(
    regexp_extract_all(cell, '&#?\w+;'),
    lambda text, entity: replace(text, entity, if(
        is_json, (to_json(getvariable('entities')[entity])::varchar)[2:-2], getvariable('entities')[entity]
    )),
    cell
);

update cf_parsed
set title = cf_unescaped(title, false), genres = cf_unescaped(genres, false), attributes = cf_unescaped(attributes, true)
where '&' in concat(title, genres, attributes);
