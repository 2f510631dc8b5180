-- All earlier lists become one experiment. If it is still running, it keeps its salt, so that no user is reassigned. This is not part of
-- ../005_posted.sql, since an overlay cannot read served and variants until after that.
insert into main.experiments
select 1, least(first_list, make_timestamp(epoch_us(now()))), case when variants is null then last_list + interval 1 second end, variants, salt
from
    (select min(served_at) as first_list, max(served_at) as last_list from main.served where variant is not null),
    (
        select
            list({'name': name, 'share': share, 'options': options::varchar} order by position, name) as variants,
            min_by(name, position) as salt
        from main.variants
    )
where variants is not null or first_list is not null;
