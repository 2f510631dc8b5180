-- One row per rule. views/rules.sql says what each does. Its checks call no function, as in ratings.
create sequence cf_internal.rule_ids;

create table main.rules (
    rule_id integer primary key default nextval('cf_internal.rule_ids'),
    action varchar not null check (action in ('hide', 'ignore', 'boost', 'pin')),
    movie_id varchar,
    attribute map(varchar, varchar),
    at_least map(varchar, double),
    at_most map(varchar, double),
    factor double check (factor > 0 and factor <= 1000000),
    factor_attribute varchar,
    place integer check (place >= 1),
    starts_at timestamp,
    ends_at timestamp,
    check ((action = 'boost') = (factor is not null or factor_attribute is not null)),
    check ((action = 'pin') = (place is not null)),
    check (
        movie_id is not null or attribute is not null or at_least is not null or at_most is not null
        or factor_attribute is not null
    ),
    check (starts_at < ends_at)
);

comment on table main.rules is 'One row per rule for lists. Insert, update and delete freely: a change holds at once.';
comment on column main.rules.rule_id is 'Its number, which is given for you.';
comment on column main.rules.action is 'hide, ignore, boost or pin.';
comment on column main.rules.movie_id is 'The item, or NULL for all that pass the filters.';
comment on column main.rules.attribute is 'A filter, as map {''brand'': ''Acme|Loom''}. genre may be named too.';
comment on column main.rules.at_least is 'A filter, as map {''margin'': 0.3}.';
comment on column main.rules.at_most is 'A filter, as map {''stock'': 0}.';
comment on column main.rules.factor is 'What a boost multiplies the score by.';
comment on column main.rules.factor_attribute is 'The attribute whose number a boost multiplies the score by.';
comment on column main.rules.place is 'The place that a pin takes, from 1.';
comment on column main.rules.starts_at is 'When it starts, in UTC. NULL means always.';
comment on column main.rules.ends_at is 'When it no longer holds, in UTC. NULL means never.';
