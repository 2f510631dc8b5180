delete from main.rules where rule_id = (getvariable('entry')::json ->> 'rule_id')::integer;
