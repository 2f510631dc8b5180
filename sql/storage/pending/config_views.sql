-- Shadows the file's tables with the copies that copy_config.sql made, as catalog_views.sql does.
create or replace temp view main.rules as from query_table(getvariable('cf_live') || '.main.rules');
create or replace temp view main.placements as from query_table(getvariable('cf_live') || '.main.placements');
create or replace temp view main.experiments as from query_table(getvariable('cf_live') || '.main.experiments');
create or replace temp view main.variants as from query_table(getvariable('cf_live') || '.main.variants');
