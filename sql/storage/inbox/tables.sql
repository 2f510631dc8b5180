-- The inbox's tables. This script is for SQLite and PostgreSQL, and not for DuckDB.

-- The log: one row per posted change or server action. body is JSON, and kind is one of:
--   event, movie   a posted event or product
--   mention        an item or a kind of event that first appeared in a posted event
--   login          a visitor who has become a user
--   list           a list that was served
--   config         a change to the rules, placements or variants, which the script sql/storage/config/ACTION.sql applies
--   forget         a change to the table forgotten
-- number is the time in microseconds since 1970, or one more than the last if that is higher. So numbers still increase after an
-- older inbox is restored. event_id is a digest of the event's id, user, item and kind.
create table if not exists entries (
    number bigint primary key, kind text not null, user_id text, event_id text unique, body text not null
);
create index if not exists events_by_user on entries (user_id, number) where kind = 'event';
create index if not exists events_in_order on entries (number) where kind = 'event';

-- As in cf_internal.forgotten. Entries of these users are rejected.
create table if not exists forgotten (salt text, digest text primary key);

-- The event_id of each pruned rating, for deduplication. The database file stores the ids of other events.
create table if not exists counted (digest text primary key);

-- Metadata: the inbox's id, the last pruned entry number, registered offsets, the digests of undone forgets, and the status of the last refreshes.
create table if not exists facts (name text primary key, value text);

-- One row: the last allocated entry number. A writer holds this row's lock until it commits, so entries become visible in number order.
create table if not exists counter (one integer primary key, last_entry bigint not null);
insert into counter select 1, coalesce(max(number), 0) from entries where true on conflict do nothing
