-- Adds the live file's rows, from the views cf_live_NAME, that this file lacks. The live file's rules keep their ids, since inbox entries
-- refer to them, and this file's other rules get new ones.
create or replace temp table cf_own_rules as
select own.* exclude (rule_id)
from main.rules as own
where struct_update(own, rule_id := 0) not in (select struct_update(live, rule_id := 0) from cf_live_rules as live)
order by own.rule_id;

delete from main.rules;
insert into main.rules by name from cf_live_rules;
select setval('cf_internal.rule_ids', last_rule_id) from cf_live_rule_ids where last_rule_id > 0;
insert into main.rules by name from cf_own_rules;

insert into main.variants by name
select live.* exclude (position) from cf_live_variants as live anti join main.variants using (name) order by live.position;

delete from main.experiments where exists (from cf_live_experiments);
insert into main.experiments by name from cf_live_experiments;

insert or replace into main.placements by name from cf_live_placements;
insert into cf_internal.assignment_visitors from cf_live_assignment_visitors anti join cf_internal.assignment_visitors using (user_id);

insert into main.served by name
from cf_live_served anti join main.served using (list_id);

create or replace temp table cf_offsets as
select inbox_id, max(last_entry), max(last_movie) from (from cf_internal.inboxes union all from cf_live_inboxes) group by inbox_id;

delete from cf_internal.inboxes;
insert into cf_internal.inboxes from cf_offsets;
