-- Stores the weights in cf_kinds as settings.
insert or replace into main.settings (name, value, description)
select
    'weight_' || kind,
    format('{:g}', weight),
    'The weight of this kind of event. Takes effect at the next build.'
from cf_kinds
where meaning <> 'return';

update main.settings set value = 1 where name = 'purchases' and exists (from cf_kinds where is_in_log and meaning = 'purchase');
