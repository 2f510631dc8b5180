"""Regenerates reference.md and the output of every example in the manual.

    CFDUCK_DATA=DIRECTORY python docs/refresh.py [PAGE...]

The commands of a `console` block are run, and their output is written below each. The output of an `sql` or `python`
block is written to the `text` block that follows it, if there is one.

Examples run in a temporary directory where cfduck.duckdb has ml-latest-small. A comment <!-- database: NAME --> starts
a new directory for the examples after it. NAME is `movielens`, `critics` for the demo data, or `shop` for no database
and three days of Online Retail in days/.
"""

import inspect
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args, get_origin

import typer

import cfduck
from cfduck.cli.app import create_app
from cfduck.cli.views import format_records
from cfduck.options import Topic, get_declarations
from cfduck.query.registry import QUERY_TYPES
from cfduck.recommender.queries import Queries
from cfduck.storage.scripts import CRITICS

DOCS = Path(__file__).absolute().parent
README = DOCS.parent / "README.md"
REFERENCE = DOCS / "reference.md"
SETTINGS_QUERY = """
select name, defaults.value, format('{:g} to {:g}', low, high), description
from settings inner join cf_internal.defaults using (name) order by defaults.rowid
"""
MACROS_QUERY = """
select function_name, function_type, parameters, comment
from duckdb_functions() where not internal and schema_name = 'main' order by function_name
"""
SQL_TYPE_NAMES = {int: "integer", float: "number", bool: "boolean", str: "text"}
EXAMPLE = re.compile(
    r"^```(console|sql|python)\n(.*?)^```\n(\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL
)
DATABASE_COMMENT = re.compile(r"<!-- database: (\w+) -->")
PROGRESS_BAR = re.compile(r"(\n *\d+% ▕.*)+\n")
"""DuckDB prints one when a query takes over two seconds, as it may on a busy machine."""


def list_pages() -> list[Path]:
    return [README, *sorted(DOCS.glob("*.md"))]


def list_example_pages() -> list[Path]:
    """The pages with examples, except reference.md, whose examples `render_reference` runs."""
    return [
        page
        for page in list_pages()
        if page != REFERENCE and EXAMPLE.search(page.read_text(encoding="utf-8"))
    ]


def render_page(page: Path, get_source: Callable[[str], Path]) -> str:
    """Return the page with its examples' current output. `get_source` maps a database's name to its path."""
    sections = []
    for section in re.split(r"(?=<!-- database: )", page.read_text(encoding="utf-8")):
        if EXAMPLE.search(section):
            comment = DATABASE_COMMENT.match(section)
            with _enter_example_directory(get_source(comment[1] if comment else "movielens")):
                section = EXAMPLE.sub(_run_example, section)
        sections.append(section)
    return "".join(sections)


@contextmanager
def _enter_example_directory(source: Path) -> Iterator[None]:
    with TemporaryDirectory() as directory, chdir(directory):
        if source.is_dir():
            shutil.copytree(source, "days")
        else:
            shutil.copy(source, "cfduck.duckdb")
        yield


def _run_example(example: re.Match[str]) -> str:
    language, code, output_block = example.groups()
    if language == "console":
        commands = re.findall(r"^\$ (.*)$", code, re.MULTILINE)
        transcript = "".join(
            f"$ {command}\n{_run_command('bash', '-o', 'pipefail', '-c', command)}" for command in commands
        )
        return f"```console\n{transcript}```\n{output_block or ''}"
    if language == "python":
        output = PROGRESS_BAR.sub("", _run_command(sys.executable, "-c", code))
    else:
        with cfduck.connect() as db:
            output = format_records(db.database.fetch_records(code)) + "\n"
    return f"```{language}\n{code}```\n" + (f"\n```text\n{output}```\n" if output_block else "")


def _run_command(*command: str) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    if process.returncode:
        raise RuntimeError(f"Example exited with {process.returncode}:\n{command[-1]}\n{process.stderr}")
    return process.stderr + process.stdout


def render_reference(critics_path: Path) -> str:
    with _enter_example_directory(critics_path), cfduck.connect() as db:
        blocks = [
            "# API reference",
            "`docs/refresh.py` generates this page from the database's comments, the docstrings, the CLI and "
            "`docs/macros.toml`.",
            *_render_relations(db),
            *_render_macros(db),
            "## Settings",
            "Loading an event log adds `weight_KIND` for each kind of event. A value out of range is an error.",
            _render_table(["Setting", "Default", "Range", "Meaning"], db.database.execute(SETTINGS_QUERY)),
            *_render_python_api(),
            *_render_commands(),
        ]
    return "\n\n".join(blocks) + "\n"


def _render_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([f"`{name}`", *cells] for name, *cells in rows)]
    return "\n".join(
        "| " + " | ".join(str(cell or "").replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def _render_relations(db: cfduck.Recommender) -> Iterator[str]:
    is_public = "schema_name = 'main' and not internal"
    columns_query = f"select column_name, lower(data_type), comment from duckdb_columns() where {is_public}"
    for kind in ("table", "view"):
        yield f"## {kind.title()}s"
        for name, comment in db.database.execute(
            f"select {kind}_name, comment from duckdb_{kind}s() where {is_public} order by 1"
        ):
            rows = db.database.execute(f"{columns_query} and table_name = '{name}' order by column_index")
            yield from (f"### {name}", comment, _render_table(["Column", "Type", "Meaning"], rows))


def _render_macros(db: cfduck.Recommender) -> Iterator[str]:
    """Raises KeyError if a macro, a parameter or a column has no entry in macros.toml."""
    yield "## Macros"
    yield (
        "Call a table macro as `from name(argument, option := value)`. An option that is omitted or NULL has its "
        "default. A constant option cannot come from a column. A map is written as `map {'brand': ['Acme']}` or "
        "`map {'price': 5}`. [Recommendations](recommendations.md) explains the options. The examples use the "
        "database that `cfduck demo --db critics.duckdb` creates."
    )
    descriptions = tomllib.loads((DOCS / "macros.toml").read_text(encoding="utf-8"))
    for name, macro_type, parameters, comment in db.database.execute(MACROS_QUERY):
        macro = descriptions["macros"][name]
        example = macro["example"]
        records = db.database.fetch_records(example)
        if not records:
            raise RuntimeError(f"The example for {name} in macros.toml returned no rows.")
        yield from (f"### {name}", comment)
        yield from (f"```sql\n{example}\n```", f"```text\n{format_records(records)}\n```")
        yield _render_parameters(name, parameters, descriptions["parameters"] | macro.get("parameters", {}))
        if macro_type == "table_macro":
            meanings = descriptions["columns"] | macro.get("columns", {})
            columns = db.database.execute(f"describe {example[example.rindex(f'from {name}(') :]}")
            rows = [(column, sql_type.lower(), meanings[column]) for column, sql_type, *_ in columns]
            yield _render_table(["Column", "Type", "Meaning"], rows)


def _render_parameters(macro_name: str, parameters: Sequence[str], meanings: Mapping[str, str]) -> str:
    query_type = QUERY_TYPES.get(macro_name)
    declarations = get_declarations(query_type.options) if query_type else {}
    rows = []
    for name in parameters:
        if name in declarations:
            value_type, option = declarations[name]
            kind = f"{'constant ' if option.is_constant else ''}{_describe_type(value_type)}"
            # A flag is repeated where SQL takes a list or a map.
            meaning = re.sub(r" (May be repeated|Repeatable)\.", "", option.help)
            rows.append((name, kind, meanings.get(name, meaning)))
        else:
            is_required = not query_type or name in query_type.parameters
            rows.append((name, "required" if is_required else "optional", meanings[name]))
    return _render_table(["Parameter", "Accepts", "Meaning"], rows)


def _describe_type(value_type: Any) -> str:
    """Describe the SQL values that correspond to an option's Python type."""
    value_type = getattr(value_type, "__value__", value_type)  # Resolve a `type` alias.
    if get_origin(value_type) is Literal:
        return ", ".join(f"`'{choice}'`" for choice in get_args(value_type))
    if get_origin(value_type) is Mapping:
        return "map"
    if any(get_origin(member) is Sequence for member in get_args(value_type)):
        return "text or list"
    return SQL_TYPE_NAMES[value_type]


def _render_python_api() -> Iterator[str]:
    yield "## Python"
    yield "`cfduck.connect` returns a `Recommender`, whose methods follow the four functions below."
    yield "They raise [`cfduck.CfduckError`](errors.md)."
    members = (vars(Queries) | vars(cfduck.Recommender)).items()
    methods = [member for name, member in members if not name.startswith("_")]
    rows = []
    for function in (cfduck.connect, cfduck.changing, cfduck.publish, cfduck.refresh, *methods):
        parameters = [
            parameter.replace(annotation=parameter.empty)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.name != "self"
        ]
        docstring = " ".join((function.__doc__ or "").split())
        rows.append((f"{function.__name__}{inspect.Signature(parameters)}", docstring))
    yield _render_table(["Call", "Meaning"], rows)


def _render_commands() -> Iterator[str]:
    """Render each command with its own arguments, and then each group of shared options once."""
    yield "## Commands"
    shared_options: dict[Topic, dict[str, str]] = {topic: {} for topic in Topic if topic != Topic.GENERAL}
    for name, command in typer.main.get_command(create_app()).commands.items():
        summary, examples = command.help.split("\b")
        lines = [line.strip() for line in examples.splitlines() if line.strip().startswith("cfduck")]
        yield from (f"### cfduck {name}", summary.strip(), "\n".join(["```sh", *lines, "```"]))
        command_options, shared_flags = {}, []
        for parameter in command.params:
            flag = parameter.opts[0] if parameter.opts[0][0] == "-" else parameter.metavar
            topic = parameter.rich_help_panel or Topic.GENERAL
            # An option whose help differs from the first command's is listed under this command.
            if (
                topic != Topic.GENERAL
                and shared_options[topic].setdefault(flag, parameter.help) == parameter.help
            ):
                shared_flags.append(f"`{flag}`")
            else:
                command_options[flag] = parameter.help
        if command_options:
            yield _render_table(["Argument", "Meaning"], command_options.items())
        if shared_flags:
            yield f"Shared options: {', '.join(shared_flags)}."
    yield "## Shared options"
    for heading, options in shared_options.items():
        yield from (f"### {heading}", _render_table(["Option", "Meaning"], options.items()))


def main() -> None:
    os.environ["COLUMNS"] = "80"
    data_directory = Path(os.environ["CFDUCK_DATA"]).absolute()
    inputs = {"critics": CRITICS, "movielens": data_directory / "ml-latest-small"}
    with TemporaryDirectory() as directory:

        def get_source(name: str) -> Path:
            """Build each database on first use."""
            if name == "shop":
                return data_directory / "online-retail" / "by-day"
            path = Path(directory, name)
            if not path.exists():
                with cfduck.connect(path) as db:
                    db.load(inputs[name])
            return path

        for page in [Path(name).absolute() for name in sys.argv[1:]] or [REFERENCE, *list_example_pages()]:
            text = (
                render_reference(get_source("critics"))
                if page == REFERENCE
                else render_page(page, get_source)
            )
            page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
