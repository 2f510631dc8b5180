-- Replaces all variants, and ends the running experiment. `experiments` has the rows to add, each with its id and salt, so the assignment
-- of users does not depend on this file's history. The one that has not ended has the new variants.
create or replace temp table cf_new_experiments as
select unnest(from_json(getvariable('entry')::json -> 'experiments', '[{
    "experiment": "integer", "started_at": "timestamp", "ended_at": "timestamp", "salt": "varchar",
    "variants": [{"name": "varchar", "share": "double", "options": "varchar"}]
}]'), max_depth := 2);

delete from main.experiments where (experiment, salt) in (select (experiment, salt) from cf_new_experiments);

update main.experiments set ended_at = greatest(started_at, (select min(started_at) from cf_new_experiments)) where ended_at is null;

-- Experiments that only this file has, from before it shared the inbox, may have the new ids. They get negative ids, in the same order.
create or replace temp table cf_renumbered_experiments as
select
    experiment as old_id,
    experiment - max(experiment) over () + least((select min(experiment) from main.experiments), 0) - 1 as new_id
from main.experiments
where experiment >= (select min(experiment) from cf_new_experiments where variants is not null);

update main.experiments set experiment = new_id from cf_renumbered_experiments where experiment = old_id;

insert into main.experiments by name from cf_new_experiments where variants is not null;

delete from main.variants;

insert into main.variants by name
select unnest(variants, max_depth := 2) from cf_new_experiments where ended_at is null;

drop table cf_new_experiments;
