-- Frees the fit's largest tables after solving. DuckDB retains a dropped table's memory until the transaction ends, but frees a
-- dropped column's immediately, so the large columns are dropped first.
alter table cf_pairs drop column movie_key;
alter table cf_pairs drop column other_key;
alter table cf_pairs drop column product;
alter table cf_matrix_rows drop column entries;

drop table cf_pairs;
drop table cf_neighborhoods;
drop table cf_matrix_rows;
