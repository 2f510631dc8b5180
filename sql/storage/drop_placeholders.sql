-- Runs last in an install: drops the placeholders that methods/interface.sql created.
drop table temp.options;
drop table temp.catalog;
drop table temp.rating_scale;
drop table temp.cutoffs;
drop table temp.neighbor_pool;
drop table temp.cf_target;
drop table temp.cf_requests;
drop table temp.cf_placement;
drop table temp.item_totals;
drop view temp.top_items;
drop view temp.fallback_requests;
drop table temp.history;
drop table temp.source_items;
drop table temp.source_item_weights;
drop table temp.score_sources;
drop table temp.terms;
