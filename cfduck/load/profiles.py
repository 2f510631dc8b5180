"""One person's ratings, typed or exported from a film site, matched to the database's movies."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from cfduck.errors import CfduckError, NoRowsError, Parameter
from cfduck.load.layouts import fields
from cfduck.load.layouts.exports import detect_export
from cfduck.load.parsing import FileParser, open_parser
from cfduck.load.read_options import ReadOptions
from cfduck.load.readers.sources import LocatedSource, Source
from cfduck.load.scripts import run_scoped
from cfduck.storage.database import Database
from cfduck.storage.scripts import read_as_temporary

NOT_FOUND = "not found"

RatingsByMovie = Mapping[str, float | None] | Mapping[int, float | None]
"""Ratings keyed by movie title or id. None means seen but not rated."""


@dataclass(frozen=True)
class Profile:
    ratings: dict[str, float | None]
    """By "id:" and the movie's id, on the database's scale."""
    times: dict[str, datetime | None]
    unmatched: list[tuple[str, str]]
    """Each title that matched no single movie, with the reason."""


def read_profile(db: Database, source: Source, options: ReadOptions) -> Profile:
    db.require_installed()
    with open_parser(db) as parser:
        files = parser.locate_files(source)
        if "watched" in files:  # Letterboxd exports watched and rated movies in separate files.
            profile = _match_profile(parser, files["watched"], fields.PROFILE, ReadOptions())
            with suppress(NoRowsError):
                rated = _match_profile(parser, files["ratings"], fields.PROFILE, options)
                unmatched = list(dict.fromkeys(rated.unmatched + profile.unmatched))
                profile = Profile(profile.ratings | rated.ratings, profile.times | rated.times, unmatched)
        else:
            profile = _match_profile(parser, files["ratings"], fields.PROFILE, options)
    if not profile.ratings:
        names = "; ".join(f"{name}: {reason}" for name, reason in profile.unmatched[:5])
        raise CfduckError(
            f"No {db.fetch_scalar('from cf_internal.item_noun')} in the profile matches one in the "
            f"catalogue. {names}",
            code="unknown_movie",
        )
    return profile


def read_list(db: Database, source: Source) -> Profile:
    """Read a file of movies to allow or deny. It may be empty, or name movies that are not known."""
    with open_parser(db) as parser, suppress(NoRowsError):
        movie_list = _match_profile(
            parser, parser.locate_files(source)["ratings"], fields.LIST, ReadOptions()
        )
        for name, reason in movie_list.unmatched:
            if reason != NOT_FOUND:
                raise CfduckError(
                    f'{source}: "{name}" is {reason}. Add its year, or use its id.',
                    code="ambiguous_movie",
                    parameter="source",
                    value=name,
                )
        return movie_list
    return Profile({}, {}, [])


def read_users(db: Database, source: Source) -> list[str]:
    """Read a file of users to allow or deny. It may be empty."""
    with open_parser(db) as parser, suppress(NoRowsError):
        parser.parse_source(source, fields.USER_LIST, ReadOptions())
        return [user for (user,) in db.execute("select distinct user_id from cf_parsed order by 1")]
    return []


def _match_profile(
    parser: FileParser, files: list[LocatedSource], layout: fields.Layout, options: ReadOptions
) -> Profile:
    tables = parser.open_tables(files, layout, options)
    site = detect_export(tables[0].header, "profile")
    if site and options.unrated is None:
        options = replace(options, unrated=site.unrated)
    parsed = parser.parse_and_validate(tables, layout, options)
    low, high = options.scale or (site.scale if site else None) or (None, None)
    if low is None and parsed.has_binary_labels:
        low, high = 0, 1
    unmatched = run_scoped(
        parser.db,
        "load/profile/match_rows",
        allow_fuzzy_match=layout is fields.PROFILE
        and parser.db.fetch_scalar("from cf_internal.item_noun") == "movie",
    )
    rows = run_scoped(parser.db, "load/profile/ratings", low=low, high=high)
    return Profile(
        ratings={f"id:{movie}": rating for movie, rating, _ in rows},
        times={f"id:{movie}": time for movie, _, time in rows},
        unmatched=[
            (name, f"ambiguous (id:{' or id:'.join(ids)})" if ids else NOT_FOUND) for name, ids in unmatched
        ],
    )


def store_user_ratings(db: Database, user: str | int, ratings: Any) -> tuple[int, int]:
    """Store a user's ratings. Return their count, and how many of their pairs were already stored."""
    if not str(user).strip():
        raise CfduckError(
            t'{Parameter("user")} must not be blank; got "{user}".',
            code="invalid_input",
            parameter="user",
            value=user,
        )
    times = ratings.times if isinstance(ratings, Profile) else {}
    with db.scope_temporary_tables(), db.transaction():
        db.execute(read_as_temporary("events/lines"))
        run_scoped(
            db,
            "load/profile/user_ratings",
            user=str(user).strip(),
            ratings=_normalize_ratings(ratings),
            times={name: time for name, time in times.items() if time},
        )
        row_count = db.fetch_scalar("select count(*) from cf_incoming")
        [(conflict_count,)] = run_scoped(db, "load/store/merge_ratings")
    return row_count, conflict_count


def _normalize_ratings(ratings: Any) -> dict[Any, Any] | list[Any]:
    """Return a dictionary of ratings by movie, or a list of movies, as recommend_for accepts."""
    if isinstance(ratings, Profile):
        return ratings.ratings
    if hasattr(ratings, "keys"):
        return dict(ratings)
    entries: list[Any] = [ratings] if isinstance(ratings, str | int) else list(ratings)
    return dict(entries) if all(isinstance(entry, tuple | list) for entry in entries) else entries
