"""The declarations that only the CLI has, and that several commands share."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypedDict

from cfduck.cli.signature import Argument, Flag
from cfduck.errors import CfduckError
from cfduck.options import Topic

MOVIE_HELP = "A title, with its year if need be, or an id such as id:300."
DEFAULT_DATABASE = Path("cfduck.duckdb")

User = Annotated[str, Argument("A user's id.")]
Inbox = Annotated[
    str | None,
    Flag(
        "A postgresql:// address of an inbox that several machines share. The file remembers it.",
        Topic.DATABASE,
    ),
]


@dataclass
class DatabaseFile:
    db: Annotated[Path, Flag("The database file.", Topic.DATABASE, envvar="CFDUCK_DB")] = DEFAULT_DATABASE


@dataclass
class Connection(DatabaseFile):
    memory: Annotated[str | None, Flag("The memory limit, such as 3GB.", Topic.DATABASE)] = None
    threads: Annotated[
        int | None, Flag("Threads to use.  [default: all cores]", Topic.DATABASE, minimum=1)
    ] = None


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"


@dataclass
class Output:
    format: Annotated[
        Format | None,
        Flag("How to write the rows.  [default: table, or by --output's extension]", Topic.OUTPUT),
    ] = None
    output: Annotated[
        Path | None, Flag("Write the rows to this file.", Topic.OUTPUT, flags=("--output", "-o"))
    ] = None


@dataclass
class QueryOutput(Output):
    show_sql: Annotated[
        bool, Flag("Print the query that does the work, instead of running it.", Topic.OUTPUT)
    ] = False


@dataclass
class ListFiles:
    allow_file: Annotated[Path | None, Flag("Only the movies in this file.", Topic.FILTERS)] = None
    deny_file: Annotated[Path | None, Flag("Never the movies in this file.", Topic.FILTERS)] = None

    @property
    def paths(self) -> tuple[Path | None, ...]:
        return self.allow_file, self.deny_file


@dataclass
class UserListFiles(ListFiles):
    allow_file: Annotated[Path | None, Flag("Only the users in this file.", Topic.FILTERS)] = None
    deny_file: Annotated[Path | None, Flag("Never the users in this file.", Topic.FILTERS)] = None


class Sources(TypedDict, total=False):
    movies: Annotated[Path | None, Flag("A file of ids, titles, genres and other attributes.")]
    table: Annotated[str | None, Flag("Load this table or view instead of a file.")]
    query: Annotated[str | None, Flag("Load this query's rows instead of a file.")]
    movies_table: Annotated[str | None, Flag("A table or view to load as --movies.")]
    from_: Annotated[
        str | None,
        Flag("The DuckDB or SQLite file, or postgresql:// address, that has the tables.  [default: --db]"),
    ]


@dataclass
class AnonymousUser:
    rate: Annotated[
        list[str] | None,
        Flag("A movie and its rating, as 'Akira=4.5'; alone, it means seen. May be repeated.", Topic.HISTORY),
    ] = None
    profile: Annotated[
        list[Path] | None,
        Flag("A Letterboxd, IMDb or movielens.org export, or a title,rating list.", Topic.HISTORY),
    ] = None
    clicked: Annotated[
        list[str] | None,
        Flag(
            "An id from a visit, which adds to a user's history. May be repeated, with the latest last.",
            Topic.HISTORY,
        ),
    ] = None
    unmatched: Annotated[
        Path | None, Flag("Write a profile's unmatched titles to this CSV file.", Topic.HISTORY)
    ] = None

    def parse_ratings(self) -> dict[str, float | None]:
        """The ratings of --rate, by movie. None means seen but not rated."""
        ratings: dict[str, float | None] = {}
        for text in self.rate or []:
            if re.search(r"=\s*\d+\s*/\s*\d+\s*$", text):
                raise CfduckError(
                    f'--rate takes a rating as one number on the database\'s scale; got "{text}".',
                    parameter="rate",
                    value=text,
                )
            match = re.fullmatch(r"(.+?)\s*=\s*([-+]?\d*[.,]?\d+)?\s*", text, flags=re.DOTALL)
            ratings[match[1] if match else text] = (
                float(match[2].replace(",", ".")) if match and match[2] else None
            )
        return ratings
