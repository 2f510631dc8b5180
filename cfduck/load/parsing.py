"""Parsing tables of text into cf_parsed, which has typed rows with the bad ones marked."""

import html
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from cfduck.errors import CfduckError, Message, NoRowsError, Parameter, join_messages
from cfduck.load.layouts import cells, fields
from cfduck.load.layouts.columns import LOG_FIELDS, create_column_error
from cfduck.load.layouts.exports import Export, detect_export
from cfduck.load.layouts.fields import Layout
from cfduck.load.layouts.headers import HeaderFinder
from cfduck.load.layouts.plans import ReadPlan, make_plan
from cfduck.load.read_options import ReadOptions
from cfduck.load.readers import sources
from cfduck.load.readers.formats import open_table
from cfduck.load.readers.sources import LocatedSource, Source
from cfduck.load.scripts import run_scoped
from cfduck.load.table import BLANKS, TextTable
from cfduck.options import Scale
from cfduck.storage.database import Database
from cfduck.storage.scripts import read_as_temporary
from cfduck.storage.sql_text import literal

MAX_PROBLEMS_SHOWN = 5
LINES_PER_FILE = 1 << 40
"""A row's `line` in cf_parsed is its file's index times LINES_PER_FILE, plus its line number in that file."""


@dataclass(frozen=True)
class Parsed:
    """The description of one parsed input, which may consist of several files."""

    file_names: list[str]
    header: list[str]
    columns: dict[str, str]
    """For each field that was read, its column."""
    unused_columns: dict[str, str]
    """For each column that was not read, the field that it resembles."""
    row_count: int
    empty_count: int
    bad_count: int
    forgotten_count: int = 0
    export: Export | None = None
    has_binary_labels: bool = False
    """Whether the ratings are words, such as like and dislike."""
    has_counts_for_ratings: bool = False
    hints: Sequence[Message] = ()
    """Suggested options with which the rejected ratings would load."""

    @property
    def valid_count(self) -> int:
        return self.row_count - self.bad_count - self.forgotten_count

    @property
    def is_log(self) -> bool:
        return "rating" not in self.columns or bool(self.columns.keys() & LOG_FIELDS)

    @property
    def name(self) -> str:
        return self.file_names[0] if len(self.file_names) == 1 else f"{len(self.file_names):,} files"

    def format_location(self, line: int) -> str:
        file_index, line_number = divmod(line, LINES_PER_FILE)
        return (
            f"{self.file_names[file_index]}, line {line_number}"
            if len(self.file_names) > 1
            else f"line {line_number}"
        )


class FileParser:
    """Parses inputs into cf_parsed, one after another."""

    def __init__(self, db: Database, directory: Path) -> None:
        self.db, self.directory = db, directory

    def locate_files(self, source: Source, role: str = "ratings") -> dict[str, list[LocatedSource]]:
        return sources.locate_sources(self.db, source, self.directory, role)

    def open_tables(
        self, files: Sequence[LocatedSource], layout: Layout, options: ReadOptions
    ) -> list[TextTable]:
        """Return the tables that have rows. Raise NoRowsError if none has."""
        tables, finder = [], HeaderFinder(layout, options.selected_columns, options.baskets, options.sheet)
        for source in files:
            with suppress(NoRowsError) if len(files) > 1 else nullcontext():
                tables.append(
                    self._add_column_stats(open_table(self.db, source, finder, self.directory), layout)
                )
        if not tables:
            raise NoRowsError("None of the files has any rows.")
        return tables

    def parse_source(self, source: Source, layout: Layout, options: ReadOptions) -> Parsed:
        """Locate, open, parse and validate one input."""
        tables = self.open_tables(self.locate_files(source)["ratings"], layout, options)
        return self.parse_and_validate(tables, layout, options)

    def parse_and_validate(self, tables: Sequence[TextTable], layout: Layout, options: ReadOptions) -> Parsed:
        """Parse tables that need no cleaning, and raise an error for bad rows unless they are to be skipped."""
        parsed = self.mark_outliers(self.parse_tables(tables, layout, options), options.scale, options)
        reject_bad_rows(self.db, "cf_parsed", parsed, layout, options)
        return parsed

    def parse_tables(self, tables: Sequence[TextTable], layout: Layout, options: ReadOptions) -> Parsed:
        plans = [make_plan(table, layout, options) for table in tables]
        parsed = Parsed(
            [table.name for table in tables],
            tables[0].header or [],
            {field: label for plan in reversed(plans) for field, label in plan.columns.items()},
            {label: likely_field for plan in plans for label, likely_field in plan.unused.items()},
            0, 0, 0, 0, plans[0].export,
        )  # fmt: skip
        unrated = None if options.unrated is None else str(options.unrated)
        self.db.execute(t"create or replace temp macro cf_unrated_value() as {unrated}::varchar")
        for is_tolerant in (False, True):
            row_count, has_exact_lines = self._copy_tables(tables, plans, is_tolerant)
            parsed = self._parse_text(parsed, row_count, layout, options)
            # Blank lines and quoted line breaks shift the fast reader's line numbers, which bad rows report.
            if has_exact_lines or not parsed.bad_count:
                break
        self.db.execute("drop table cf_text; drop table if exists cf_texts")
        return parsed

    def mark_outliers(self, parsed: Parsed, scale: Scale | None, options: ReadOptions) -> Parsed:
        """Mark the ratings that are outside `scale`, or the inferred scale, as bad rows."""
        if "rating" not in parsed.columns:
            return parsed
        low, high = scale or (None, None)
        self.db.execute(read_as_temporary("base/inlier_range"))
        run_scoped(self.db, "load/parse/outliers", low=low, high=high)
        bad_count = self.db.fetch_scalar("select count(problem) from cf_parsed")
        has_unrated = options.unrated is not None
        suggestions = (
            run_scoped(self.db, "load/parse/rating_hints", has_unrated=has_unrated) if bad_count else []
        )
        hints = [
            t"If {unrated} means not rated, add: {Parameter('unrated', unrated)}"
            if wider_scale is None
            else t"If the scale is that wide, add: {Parameter('scale', tuple(wider_scale))}"
            for unrated, wider_scale in suggestions
        ]
        return replace(parsed, bad_count=bad_count, hints=hints)

    def _add_column_stats(self, table: TextTable, layout: Layout) -> TextTable:
        """Scan all rows of each column with blanks in the sample, since it may be empty, sparse or full later on."""
        sparse_columns = [index for index, share in enumerate(table.fill_rates) if share < 1 and table.header]
        tiers = [
            tier for tiers in layout.fields.values() for tier in tiers if not tier.matches_name("anything")
        ]
        if layout is not fields.MOVIES and not detect_export(table.header, layout.role):
            sparse_columns = [
                index
                for index in sparse_columns
                if any(tier.matches_name(table.labels[index]) for tier in [*tiers, fields.STATUS])
            ]
        if not sparse_columns:
            return table
        values = [
            f"if(lower(trim(c{index})) in {literal(BLANKS)}, null, c{index}[:200])"
            for index in sparse_columns
        ]
        aggregates = ", ".join(f"count({value}) / count(*), approx_top_k({value}, 20)" for value in values)
        try:
            [stats] = self.db.execute(
                f"select {aggregates} from ({table.query or table.get_tolerant_query()})"
            )
        except CfduckError:
            [stats] = self.db.execute(f"select {aggregates} from ({table.get_tolerant_query()})")
        return replace(
            table,
            column_stats={
                index: (stats[2 * offset], stats[2 * offset + 1] or [])
                for offset, index in enumerate(sparse_columns)
            },
        )

    def _copy_tables(
        self, tables: Sequence[TextTable], plans: Sequence[ReadPlan], is_tolerant: bool
    ) -> tuple[int, bool]:
        """Create the view cf_raw. Return its row count, and whether its line numbers are exact."""
        total_rows, has_exact_lines = 0, True
        for index, (table, plan) in enumerate(zip(tables, plans, strict=True)):
            self.db.progress(f"Reading {table.name}" if len(tables) == 1 else "Reading", index, len(tables))
            row_count = (
                None if is_tolerant and table.build_tolerant_query else self._try_fast_copy(table, plan)
            )
            numbered_query = (
                f"select *, rowid + {table.first_line + index * LINES_PER_FILE} as line from cf_text"
            )
            if table.build_tolerant_query and row_count is None:
                row_count = self._copy_text(
                    table, plan, table.build_tolerant_query(plan.ends_in_title), "problem, line"
                )
                numbered_query = f"select * replace (line + {index * LINES_PER_FILE} as line) from cf_text"
            elif table.build_tolerant_query and row_count != table.rows:
                has_exact_lines = False
            total_rows += row_count or 0
            raw_query = f"with numbered as ({numbered_query}) {plan.raw_sql}"
            if len(tables) > 1:
                self.db.execute(
                    f"{'insert into cf_texts' if index else 'create or replace temp table cf_texts as'} {raw_query}"
                )
        self.db.execute(
            f"create or replace temp view cf_raw as {'from cf_texts' if len(tables) > 1 else raw_query}"
        )
        return total_rows, has_exact_lines

    def _try_fast_copy(self, table: TextTable, plan: ReadPlan) -> int | None:
        """Copy the text with DuckDB's reader. Return the row count, or None if the file is too malformed for it."""
        if table.query is None:
            return None
        try:
            return self._copy_text(table, plan, table.query, "problem")
        except CfduckError as error:
            if table.build_tolerant_query and isinstance(error.__cause__, duckdb.InvalidInputException):
                return None
            raise

    def _copy_text(self, table: TextTable, plan: ReadPlan, query: str, extra_columns: str) -> int:
        row_count = self.db.fetch_scalar(
            f"create or replace temp table cf_text as "
            f"select {', '.join(plan.select_list)}, {extra_columns} from ({query})"
        )
        if plan.unique_column and self.db.fetch_scalar(
            f"select count({plan.unique_column}) > count(distinct {plan.unique_column}) from cf_text"
        ):
            raise create_column_error(
                table, fields.RATINGS, "it looks like a grid, but its row labels are not unique"
            )
        return int(row_count)

    def _parse_text(
        self, parsed: Parsed, text_row_count: int, layout: Layout, options: ReadOptions
    ) -> Parsed:
        date_order = options.date_order or (parsed.export and parsed.export.date_order)
        for line, cell in run_scoped(self.db, "load/parse/time_format", date_order=date_order):
            raise CfduckError(
                f'{parsed.name}, {parsed.format_location(line)}: the date "{cell}" could have the day or the month '
                "first.",
                code="ambiguous_input",
                parameter="date_order",
                hint=t"Specify {Parameter('date_order', 'dmy')} or {Parameter('date_order', 'mdy')}.",
            )
        movie_groups = [group for group in layout.required if "movie" in group]
        run_scoped(
            self.db,
            "load/parse/rows",
            fields=list(parsed.columns),
            required_movie_key=("id" if len(movie_groups[0]) == 1 else "name") if movie_groups else None,
            allows_guests=layout is fields.RATINGS and parsed.is_log,
            binary_labels=cells.LIKE_VALUES | cells.BOOLEAN_VALUES,
        )
        if "zone" in parsed.columns:
            run_scoped(self.db, "load/parse/zones")
        if parsed.columns.keys() & {"title", "genres", "attributes"} and (
            entities := self.db.execute(
                r"select distinct unnest(regexp_extract_all(text, '&#?\w+;')) "
                "from (select distinct concat_ws(' ', title, genres, attributes) as text from cf_parsed) "
                "where '&' in text"
            )
        ):
            run_scoped(
                self.db,
                "load/parse/unescape",
                entities={entity: html.unescape(entity) for (entity,) in entities},
            )
        [(row_count, bad_count, has_binary_labels)] = self.db.execute(
            "select count(*), count(problem), exists (from cf_numbers where is_binary_label) from cf_parsed"
        )
        return replace(
            parsed,
            row_count=row_count,
            empty_count=max(text_row_count - row_count, 0),
            bad_count=bad_count,
            has_binary_labels=has_binary_labels,
        )


def reject_bad_rows(
    db: Database, table_name: str, parsed: Parsed, layout: Layout, options: ReadOptions
) -> None:
    """Raise an error if `table_name` has no valid row, or has bad rows and options.skip_bad_rows is not set."""
    if not parsed.row_count:
        raise NoRowsError(f"{parsed.name} has a header but no rows.")
    if not parsed.bad_count or (options.skip_bad_rows and parsed.bad_count < parsed.row_count):
        return
    problems = db.execute(
        f"select line, problem from {table_name} where problem is not null order by line limit {MAX_PROBLEMS_SHOWN}"
    )
    verb = "has" if len(parsed.file_names) == 1 else "have"
    message = [
        f"{parsed.name} {verb} {parsed.bad_count:,} bad row{'s' * (parsed.bad_count > 1)}, so nothing was changed."
    ]
    message += [f"  {parsed.format_location(line)}: {problem}" for line, problem in problems]
    if parsed.bad_count > MAX_PROBLEMS_SHOWN:
        message.append(f"  and {parsed.bad_count - MAX_PROBLEMS_SHOWN:,} more")
    hints = list(parsed.hints)
    if parsed.bad_count == parsed.row_count:
        message.append("It has no good rows.")
        if layout.option and not parsed.header:
            hints.append(t"It has no header, so specify its columns with {Parameter(layout.option)}.")
    elif layout in (fields.RATINGS, fields.MOVIES, fields.LINKS):
        hints.append(t"Correct the file, or load the other rows with {Parameter('skip_bad_rows', True)}.")
    raise CfduckError("\n".join(message), code="invalid_rows", hint=join_messages("\n", hints))


@contextmanager
def open_parser(db: Database) -> Iterator[FileParser]:
    """Yield a FileParser. Its temporary files and tables are deleted on exit."""
    with TemporaryDirectory(prefix="cfduck-") as directory, db.scope_temporary_tables():
        run_scoped(db, "load/cells")
        run_scoped(db, "load/times")
        db.execute(read_as_temporary("events/lines"))
        db.execute(read_as_temporary("base/value_parsers"))
        db.execute(t"create or replace temp macro cf_lines_per_file() as {LINES_PER_FILE}")
        run_scoped(db, "load/setup")
        yield FileParser(db, Path(directory))
