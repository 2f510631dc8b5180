-- One row per user and movie. A NULL rating means seen or bought, with no opinion.
-- Its primary key is (user_id, movie_id). An install or a load adds that, because it is quicker once rows are in.
-- The bound on a rating keeps NaN and infinity out, and the exact sums within 38 digits.
-- A check may call no function, not even abs(): after a crash DuckDB replays its log before it
-- has loaded them, and the file would not open.
create table ratings (
    user_id varchar not null check (user_id <> ''),
    movie_id varchar not null check (movie_id <> ''),
    rating double check (rating between -1000000 and 1000000),
    rated_at timestamp
);

comment on table ratings is 'One row per user and movie. Insert, update and delete freely; a second row for a pair is rejected, and "insert or replace" replaces it.';
comment on column ratings.user_id is 'The user, as typed.';
comment on column ratings.movie_id is 'The movie, as typed.';
comment on column ratings.rating is 'On any scale. NULL means seen or bought, with no opinion.';
comment on column ratings.rated_at is 'When, in UTC, if known.';
