"""The commands that measure the methods, tune them and report on the data."""

from pathlib import Path
from typing import Annotated

from cfduck.cli import evaluation_views, views
from cfduck.cli.connection import open_recommender, show_progress
from cfduck.cli.groups import Connection, Output
from cfduck.cli.output import run_query, validate_output, write_result
from cfduck.cli.parsing import SettingChoices
from cfduck.cli.signature import Flag
from cfduck.cli.terminal import print_message
from cfduck.errors import CfduckError
from cfduck.options import Reading, SplitOptions, ValidationOptions
from cfduck.query.result import QueryResult
from cfduck.recommender.api import Recommender
from cfduck.storage.export import check_output, write_atomically
lazy from cfduck.report.page import render_report

Methods = Annotated[
    list[str] | None,
    Flag(
        "A method to compare with the baselines, or similar or basket. May be repeated.  "
        "[default: auto; on small data, user and item too]",
        flags=("--method",),
    ),
]


def run_evaluate(
    *,
    methods: Methods = None,
    set: Annotated[
        SettingChoices | None,
        Flag("A setting or cut-off and values to try, as recency=0,0.7. May be repeated.", flags=("--set",)),
    ] = None,
    novelty: Annotated[list[float] | None, Flag("Also try this novelty. May be repeated.")] = None,
    diversity: Annotated[list[float] | None, Flag("Also try this diversity. May be repeated.")] = None,
    test: Annotated[Path | None, Flag("Test on this file, and train on the stored ratings.")] = None,
    lists: Annotated[
        list[Path] | None,
        Flag("Also score another system's lists: user_id, movie_id, rank. May be repeated."),
    ] = None,
    per_user: Annotated[bool, Flag("Show each user's scores instead of the means.")] = False,
    by: Annotated[
        list[str] | None,
        Flag("Score each band of popularity or history, or each value of an attribute. May be repeated."),
    ] = None,
    hits: Annotated[Path | None, Flag("Also write each held-out row, with its rank, to this file.")] = None,
    write_split: Annotated[Path | None, Flag("Also write train.csv and test.csv to this directory.")] = None,
    reading: Reading,
    split_options: SplitOptions,
    output: Output,
    connection: Connection,
) -> None:
    """Compare methods on held-out ratings. The database is not changed.

    \b
    Examples:
      cfduck evaluate --method auto --novelty 0.3 --split latest
      cfduck evaluate --folds 5 --set recency=0,0.7
    """
    if hits:
        check_output(hits, connection.db, (test, *(lists or [])))

    def create_query(recommender: Recommender) -> QueryResult:
        return recommender.lazy.evaluate(
            _split_methods(methods),
            set=set,
            novelty=novelty,
            diversity=diversity,
            test=test,
            lists=_get_files_by_label(lists or []),
            per_user=per_user,
            write_split=write_split,
            by=by or (),
            hits=hits,
            **split_options,
            **reading,
        )

    run_query(
        create_query,
        output,
        connection,
        views.format_records if per_user or by else evaluation_views.format_evaluation,
        (test, *(lists or [])),
    )


def run_tune(
    *,
    dry_run: Annotated[bool, Flag("Show the search, and store nothing.")] = False,
    split_options: ValidationOptions,
    output: Output,
    connection: Connection,
) -> None:
    """Search for better settings, and store them if the gain is significant.

    \b
    Example:
      cfduck tune --dry-run
    """
    validate_output(output, connection)
    with open_recommender(connection, write=not dry_run) as recommender:
        write_result(
            recommender,
            recommender.lazy.tune(dry_run=dry_run, **split_options),
            output,
            evaluation_views.format_tuning,
        )


def run_report(
    *,
    output: Annotated[Path, Flag("The page to write.", flags=("--output", "-o"))] = Path("report.html"),
    user: Annotated[str | None, Flag("Add this user's neighbors and recommendations.")] = None,
    methods: Methods = None,
    test: Annotated[Path | None, Flag("Test on this file, and train on the stored ratings.")] = None,
    split_options: SplitOptions,
    connection: Connection,
) -> None:
    """Write one web page about the data and the methods. It works offline.

    \b
    Example:
      cfduck report --output report.html --user 1 --method auto
    """
    try:
        render_page = render_report  # Resolves the lazy import.
    except ModuleNotFoundError as error:
        raise CfduckError(
            "The report requires Jinja2. Install it with: pip install jinja2", code="missing_package"
        ) from error
    check_output(output, connection.db, [test])
    with open_recommender(connection) as recommender, show_progress(recommender):
        page = render_page(recommender, user, _split_methods(methods), test, split_options)
    with write_atomically(output) as path:
        path.write_text(page, encoding="utf-8", errors="replace")
    print_message(f"Wrote {output}")


def _split_methods(methods: list[str] | None) -> list[str]:
    return [name.strip() for text in methods or [] for name in text.split(",")]


def _get_files_by_label(files: list[Path]) -> dict[str, Path]:
    if len(files) == 1:
        return {"lists": files[0]}
    has_unique_stems = len({file.stem for file in files}) == len(files)
    return {file.stem if has_unique_stems else str(file): file for file in files}
