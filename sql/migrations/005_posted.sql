-- Format 4 kept two constants as enums.
drop type if exists cf_internal.auto_method;
drop type if exists cf_internal.model_kind;

alter table main.events add column posted_at timestamp;
comment on column main.events.posted_at is 'When a server was told of it, in UTC. NULL if it was only loaded.';

alter table cf_internal.loaded_files add column loaded_at timestamp;

-- One row per load of a catalogue: which fields of which movies it gave, and when, in microseconds since 1970.
-- A posted change that is older does not replace those.
create table cf_internal.loaded_fields (movie_ids varchar[], names varchar[], loaded_at bigint, is_full boolean);

-- One row per movie and field whose change was posted: the latest, as it was written. The names :title, :year and :genres are
-- columns of movies, and any other is an attribute.
create table cf_internal.posted_fields (movie_id varchar, name varchar, value varchar, posted_at bigint);

alter table main.events add column sku varchar;
comment on column main.events.sku is 'The id in the log, where sizes or colours were joined into one product by their names.';

-- One row per SKU that was joined so, with its own name. A catalogue that has it takes it out.
create table cf_internal.joined_skus (sku varchar, title varchar, movie_id varchar);

alter table main.events add column value double;
alter table main.events add column currency varchar;
comment on column main.events.value is 'The amount of a purchase''s or a return''s whole line, if it is known.';
comment on column main.events.currency is 'Its currency, such as EUR, if that is known.';

create table main.experiments (
    experiment integer primary key,
    started_at timestamp not null,
    ended_at timestamp,
    variants struct(name varchar, share double, options varchar)[],
    salt varchar
);

comment on table main.experiments is 'One row per set of variants that has been tried. Any change to them ends one and starts another.';
comment on column main.experiments.experiment is 'Its number.';
comment on column main.experiments.started_at is 'When it started, in UTC.';
comment on column main.experiments.ended_at is 'When it ended, or NULL while it runs.';
comment on column main.experiments.variants is 'Each variant''s name, share and options.';
comment on column main.experiments.salt is 'Text that goes into the digest of each user, so that every experiment assigns the users anew.';

create table main.placements (
    name varchar primary key,
    question varchar not null check (question in ('recommend', 'similar', 'basket')),
    options json not null default '{}',
    fields varchar[] not null default []
);

comment on table main.placements is 'One row per stored question, such as the shelf on a home page.';
comment on column main.placements.name is 'What it is called.';
comment on column main.placements.question is 'recommend, similar or basket.';
comment on column main.placements.options is 'The options of its lists, as {"n": 8}.';
comment on column main.placements.fields is 'The attributes that a browser gets, beside the title, link, image and price.';

insert into main.placements (name, question, options)
values ('home', 'recommend', '{"n": 8}'), ('similar', 'similar', '{"n": 8}'), ('also-bought', 'basket', '{"n": 8}'), ('cart', 'basket', '{"n": 4}');

alter table main.rules add column placement varchar;
alter table main.served add column placement varchar;
comment on column main.rules.placement is 'The only placement in which it holds, or NULL for every list.';
comment on column main.served.placement is 'The placement that was asked for, if any.';

-- One row per user who keeps the variant that they had as a visitor.
create table cf_internal.dealt_as (user_id varchar, visitor varchar);
