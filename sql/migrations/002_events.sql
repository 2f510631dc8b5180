-- One row per line of a log. The pairs that these rows make are in ratings.
create table main.events (
    user_id varchar,
    movie_id varchar not null,
    happened_at timestamp,
    kind varchar not null default 'purchase',
    quantity double not null default 1,
    order_id varchar,
    returned double not null default 0
);

comment on table main.events is 'One row per line of a loaded log. A pair counts only while it is in ratings. Add rows with cfduck load, which also matches returns.';
comment on column main.events.user_id is 'The user, or NULL for a guest.';
comment on column main.events.movie_id is 'The item.';
comment on column main.events.happened_at is 'When, in UTC, if known.';
comment on column main.events.kind is 'In lower case: purchase, view, cart and so on. The setting weight_KIND gives its worth.';
comment on column main.events.quantity is 'How many. A return is negative.';
comment on column main.events.order_id is 'The order or session, if known.';
comment on column main.events.returned is 'How much of a purchase was later returned.';

-- One row per movie, attribute and value. A movie may have several values of one attribute.
create table main.movie_attributes (
    movie_id varchar not null,
    name varchar not null,
    value varchar not null
);

comment on table main.movie_attributes is 'One row per item, attribute and value: the other columns of a movies or products file.';
comment on column main.movie_attributes.movie_id is 'The item.';
comment on column main.movie_attributes.name is 'The column''s name, in lower case, such as brand.';
comment on column main.movie_attributes.value is 'One value. A list of tags gives a row for each.';
