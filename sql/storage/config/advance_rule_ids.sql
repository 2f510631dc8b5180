-- For the file only. Advances the sequence past the added rule `rule_id`, so that no later rule reuses an id.
select setval('cf_internal.rule_ids', greatest(start_value - 1, last_value, getvariable('rule_id'), (select max(rule_id) from main.rules)))
from duckdb_sequences()
where database_name = current_database() and schema_name = 'cf_internal' and sequence_name = 'rule_ids';
