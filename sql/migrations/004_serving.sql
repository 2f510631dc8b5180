alter table main.events add column event_id varchar;
alter table main.events add column list_id varchar;
comment on column main.events.event_id is 'The event''s own id, if it has one. It then counts once, however often it comes.';
comment on column main.events.list_id is 'The list that led to it, if known.';

-- One row per server's inbox: the number of its last entry that this file has. It may have later products.
create table cf_internal.inboxes (inbox_id varchar, last_entry bigint, last_movie bigint);

create table main.served (
    list_id varchar not null,
    served_at timestamp not null,
    user_id varchar,
    question varchar not null,
    variant varchar,
    movie_ids varchar[] not null
);

comment on table main.served is 'One row per list that was shown. A refresh adds the server''s, and you may add your own.';
comment on column main.served.list_id is 'The list''s id, which an event may name.';
comment on column main.served.served_at is 'When, in UTC.';
comment on column main.served.user_id is 'To whom, if known.';
comment on column main.served.question is 'recommend, similar, basket, or a name of your own.';
comment on column main.served.variant is 'The user''s variant, or NULL if there were none.';
comment on column main.served.movie_ids is 'The items, in order.';

create sequence cf_internal.variant_ids;

create table main.variants (
    name varchar primary key,
    share double not null check (share > 0 and share <= 1),
    options json not null default '{}',
    position integer not null default nextval('cf_internal.variant_ids')
);

comment on table main.variants is 'One row per set of options that is being tried on a share of the users.';
comment on column main.variants.name is 'What it is called. The others are compared with the one called control.';
comment on column main.variants.share is 'Its share of the users, up to 1.';
comment on column main.variants.options is 'The options of a list, as {"trend": 0}.';
comment on column main.variants.position is 'The order in which shares are laid out, which is given for you.';
