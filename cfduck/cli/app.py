"""The Typer application, with all commands."""

import io
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from cfduck import __version__
from cfduck.cli.commands import (
    evaluation,
    experiments,
    inspection,
    items,
    loading,
    maintenance,
    placements,
    rules,
    serving,
    spark,
    users,
)
from cfduck.cli.errors import report_errors
from cfduck.cli.signature import expand_groups
from cfduck.cli.terminal import escape_control_characters
from cfduck.options import Topic

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": loading.run_demo,
    "load": loading.run_load,
    "fetch": loading.run_fetch,
    "rate": loading.run_rate,
    "build": maintenance.run_build,
    "recommend": users.run_recommend,
    "why": users.run_why,
    "similar": items.run_similar,
    "basket": items.run_basket,
    "audience": items.run_audience,
    "neighbors": users.run_neighbors,
    "predict": users.run_predict,
    "rule": rules.run_rule,
    "placement": placements.run_placement,
    "search": inspection.run_search,
    "info": inspection.run_info,
    "sql": inspection.run_sql,
    "evaluate": evaluation.run_evaluate,
    "tune": evaluation.run_tune,
    "report": evaluation.run_report,
    "spark": spark.run_spark,
    "serve": serving.run_serve,
    "key": serving.run_key,
    "refresh": serving.run_refresh,
    "variant": experiments.run_variant,
    "results": experiments.run_results,
    "copy": maintenance.run_copy,
    "publish": maintenance.run_publish,
    "backup": maintenance.run_backup,
    "restore": maintenance.run_restore,
    "about": maintenance.run_about,
    "forget": maintenance.run_forget,
}


class IdentityCoercion:
    """Replaces Typer's coercion, which imports Pydantic on every run. cli/parsing.py parses the values."""

    def coerce(self, value: object, **context: object) -> object:
        return value


def _disable_coercion(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        parameter.get_runtime_param = IdentityCoercion
    return parameters


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _disable_coercion(super().get_params(ctx))


class Command(TyperCommand):
    """Groups its options by topic in --help, and reports a failure in one message."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _disable_coercion(super().get_params(ctx))

    def invoke(self, ctx: Any) -> None:
        with report_errors(ctx.command.params):
            super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [
            "[OPTIONS]",
            *(str(parameter.metavar) for parameter in self.params if isinstance(parameter, TyperArgument)),
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[Any, Any]]] = {heading: [] for heading in ("Arguments", *Topic)}
        for parameter in ctx.command.get_params(ctx):
            if isinstance(parameter, TyperArgument):  # Typer's own record would show a Python type.
                sections["Arguments"].append((parameter.metavar, parameter.help))
            else:
                sections[parameter.rich_help_panel or Topic.GENERAL].append(parameter.get_help_record(ctx))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"cfduck {__version__}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, description="Show the version and exit."
        ),
    ] = False,
) -> None:
    """A collaborative-filtering recommender that lives in a DuckDB file. Start with: cfduck demo"""


def create_app(command_name: str | None = None) -> typer.Typer:
    """If `command_name` is a command, the app has only that one, which saves expanding the others' options."""
    app = typer.Typer(
        cls=Group,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(_declare_global_options)
    for name, command in COMMANDS.items():
        if name == command_name or command_name not in COMMANDS:
            app.command(name, cls=Command)(expand_groups(command))
    return app


def _format_warning(message: object, *_: object, **__: object) -> str:
    """Omit the source location that Python's default format has."""
    return f"Warning: {escape_control_characters(str(message))}\n"


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal's encoding may lack a title's characters.
    warnings.formatwarning = _format_warning
    create_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="cfduck")
