-- One row per table, view, macro or column that may be user-defined, described for an error message.
select distinct kind || if(schema_name = 'main', '', schema_name || '.') || name as description
from (
    select database_name, schema_name, 'the table ' as kind, table_name as name from duckdb_tables()
    union all
    select database_name, schema_name, 'the view ', view_name from duckdb_views() where not internal
    union all
    select database_name, schema_name, 'the macro ', function_name from duckdb_functions() where not internal
    union all
    select database_name, schema_name, 'the column ', table_name || '.' || column_name
    from duckdb_columns()
    where schema_name = 'main' and table_name in ('ratings', 'movies')
)
where database_name = getvariable('catalog') and schema_name <> 'cf_internal' and not starts_with(name, 'cf_')
