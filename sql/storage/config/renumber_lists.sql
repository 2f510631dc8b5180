-- For the file only. Served lists follow the experiments that set_variants.sql renumbered.
update main.served set experiment = new_id from cf_renumbered_experiments where experiment = old_id;

drop table cf_renumbered_experiments;
