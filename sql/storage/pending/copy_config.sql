-- Copies the tables that config entries change to the current, in-memory database, as copy_catalog.sql does.
create table main.rules as from query_table(getvariable('cf_file') || '.main.rules');
create table main.placements as from query_table(getvariable('cf_file') || '.main.placements');
create table main.experiments as from query_table(getvariable('cf_file') || '.main.experiments');
create table main.variants as from query_table(getvariable('cf_file') || '.main.variants');

create sequence variant_ids;
alter table main.variants alter position set default nextval('variant_ids');
