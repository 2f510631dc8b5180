"""Reading the files that flags name: an anonymous user's profile, and allow and deny lists."""

from pathlib import Path
from typing import Any
lazy import csv

from cfduck.cli.groups import AnonymousUser, ListFiles, UserListFiles
from cfduck.cli.terminal import print_message, wrap_text
from cfduck.errors import CfduckError, Parameter
from cfduck.options import Reading
from cfduck.recommender.api import Recommender
from cfduck.storage.export import check_output, escape_spreadsheet_formula, write_atomically
lazy from cfduck.load.profiles import Profile, RatingsByMovie

EXAMPLE_TITLE_COUNT = 3


def read_histories(
    recommender: Recommender, anonymous_user: AnonymousUser, reading: Reading
) -> dict[str, RatingsByMovie | Profile | list[str]]:
    """The history from each --profile, from --rate and from --clicked, by a label for it."""
    paths = list(dict.fromkeys(anonymous_user.profile or []))
    if reading and not paths:
        name, value = next(iter(reading.items()))
        raise CfduckError(
            t"{Parameter(name, value)} requires --profile. --rate is on the database's own scale.",
            code="conflicting_options",
            parameter=name,
            value=value,
        )
    if anonymous_user.unmatched:
        check_output(anonymous_user.unmatched, recommender.database.path, paths)
    profiles = {path: recommender.read_profile(path, **reading) for path in paths}
    for path, profile in profiles.items():
        _print_profile_summary(path, profile, is_written=anonymous_user.unmatched is not None)
    if anonymous_user.unmatched:
        with (
            write_atomically(anonymous_user.unmatched) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as file,
        ):
            rows = [(path.name, *row) for path, profile in profiles.items() for row in profile.unmatched]
            csv.writer(file).writerows(
                [("file", "title", "cause"), *(map(escape_spreadsheet_formula, row) for row in rows)]
            )
    has_unique_stems = len({path.stem for path in paths}) == len(paths)
    histories: dict[str, Any] = {
        path.stem if has_unique_stems else str(path): profile for path, profile in profiles.items()
    }
    if anonymous_user.rate:
        histories["--rate"] = anonymous_user.parse_ratings()
    if anonymous_user.clicked:
        histories["--clicked"] = anonymous_user.clicked
    return histories


def _print_profile_summary(path: Path, profile: Profile, is_written: bool) -> None:
    rated_count = sum(rating is not None for rating in profile.ratings.values())
    print_message(f"{path.name}: matched {len(profile.ratings):,} movies, {rated_count:,} of them rated.")
    if len(profile.unmatched) <= 2 * EXAMPLE_TITLE_COUNT:
        for name, cause in profile.unmatched:
            print_message(f"  {cause}: {name}")
        return
    for kind in ("not found", "ambiguous"):
        if names := [name for name, cause in profile.unmatched if cause.startswith(kind)]:
            print_message(
                wrap_text(f"{len(names):,} {kind}, such as: {'; '.join(names[:EXAMPLE_TITLE_COUNT])}", "  ")
            )
    if not is_written:
        print_message("  To get them all, add: --unmatched unmatched.csv")


def add_list_files[Options](recommender: Recommender, options: Options, files: ListFiles) -> Options:
    """Append each file's movies, or users, to the option `allow` or `deny`."""
    merged: Any = options
    for name, path in (("allow", files.allow_file), ("deny", files.deny_file)):
        if path and isinstance(files, UserListFiles):
            merged[name] = [*merged.get(name, []), *recommender.read_users(path)]
        elif path:
            movie_list = recommender.read_list(path)
            if movie_list.unmatched:
                print_message(
                    f"{path.name}: skipped {len(movie_list.unmatched):,} unknown, "
                    f"such as {movie_list.unmatched[0][0]}."
                )
            merged[name] = [*merged.get(name, []), *movie_list.ratings]
    return options
