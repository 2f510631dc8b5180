-- The other tables of format 1.
create schema cf_internal;

-- The mark that makes a DuckDB file a cfduck file.
create table cf_internal.format as
select 1 as version;

-- One row per movie. A rated movie needs no row here: its id then serves as its title.
create table movies (
    movie_id varchar primary key,
    title varchar,
    year integer,
    genres varchar[],
    imdb_id varchar
);

comment on table movies is 'One row per movie, rated or not. Without a row here, the id is the title.';
comment on column movies.movie_id is 'The id that ratings use.';
comment on column movies.title is 'Without its year, with the article first. Other titles follow in brackets.';
comment on column movies.year is 'The year of release.';
comment on column movies.genres is 'A list, which may be empty.';
comment on column movies.imdb_id is 'As IMDb writes it: tt0114709.';

-- One row per line that the latest load skipped as bad.
create table rejected_rows (
    file varchar,
    line bigint,
    cause varchar,
    content varchar
);

comment on table rejected_rows is 'The rows that the latest load left out under --skip-bad-rows.';
comment on column rejected_rows.file is 'The name of the file.';
comment on column rejected_rows.line is 'The line in a text file, or the row in any other.';
comment on column rejected_rows.cause is 'What is wrong with the row.';
comment on column rejected_rows.content is 'The fields that were read, as text.';

-- One row per default. An argument to a macro outranks its setting.
create table settings (
    name varchar primary key,
    value varchar,
    description varchar,
    check (
        name in ('textbook_measure', 'user_measure', 'item_measure')
        or value is null
        or try_cast(value as double) is not null
    )
);

comment on column settings.name is 'The name of the setting.';
comment on column settings.value is 'Its value, as text.';
comment on column settings.description is 'What it controls.';

-- The learned model. One row, or none before the first build.
create table cf_internal.model (
    built_at timestamp,
    ratings bigint,
    fingerprint hugeint,
    mean_rating double,
    low double,
    neutral double,
    high double
);

create table cf_internal.model_movies (
    movie_id varchar,
    raters bigint,
    likes bigint,
    bias double
);

-- How far liking neighbor_id speaks for movie_id.
create table cf_internal.model_weights (
    movie_id varchar,
    neighbor_id varchar,
    weight double
);

-- How far a user's surprise at neighbor_id carries over to their rating of movie_id.
create table cf_internal.model_residuals (
    movie_id varchar,
    neighbor_id varchar,
    weight double
);
