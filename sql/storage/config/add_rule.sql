-- The scripts in this directory each apply one action of a config entry, whose body is the variable `entry`, to the current database.
-- That is the file, or a reader's in-memory copy of these tables.
create or replace temp table cf_new_rule as
select unnest(from_json(getvariable('entry')::json -> 'rule', '{
    "rule_id": "integer", "action": "varchar", "movie_id": "varchar", "attribute": "map(varchar, varchar)",
    "at_least": "map(varchar, double)", "at_most": "map(varchar, double)", "factor": "double", "factor_attribute": "varchar",
    "place": "integer", "starts_at": "timestamp", "ends_at": "timestamp", "placement": "varchar"
}'));

-- A different rule with the same id was written to this file only, by SQL. It is renumbered, since later entries refer to the logged id.
update main.rules
set rule_id = (select max(rule_id) + 1 from main.rules)
where rule_id in (select rule_id from cf_new_rule) and not exists (
    select rule_id, action, movie_id, attribute, at_least, at_most, factor, factor_attribute, place, starts_at, ends_at, placement from main.rules
    intersect
    from cf_new_rule
);

insert into main.rules by name from cf_new_rule anti join main.rules using (rule_id);

drop table cf_new_rule;
