"""Expanding a command's declarations into Typer's parameters.

A command's parameter is either one declaration, `Annotated[type, Flag(...) or Argument(...)]`, or a group of them.
A group is a dataclass, or a TypedDict, which receives only the options that were given.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from cfduck.cli.errors import format_flag
from cfduck.cli.parsing import get_parser, parse_option
from cfduck.errors import CfduckError, Parameter
from cfduck.options import Declaration, Option, get_declarations, read_declaration


@dataclass(frozen=True, kw_only=True)
class Flag(Option):
    """An option that only the CLI has."""

    envvar: str | None = None
    minimum: float | None = None
    maximum: float | None = None


@dataclass(frozen=True, kw_only=True)
class Argument(Option):
    """A positional argument."""

    metavar: str | None = None
    """Its text in the usage line. The default is NAME, or [NAME] if it is optional."""


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A callback for Typer with one parameter for each declaration, which parses their texts and calls `command`."""
    declarations: dict[str, Declaration] = {}
    groups: dict[str, type] = {}
    typer_parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        if get_origin(parameter.annotation) is Annotated:
            declarations[name] = read_declaration(parameter.annotation)
            typer_parameters.append(_create_parameter(name, declarations[name], parameter.default))
            continue
        group = groups[name] = parameter.annotation
        for member, declaration in get_declarations(group).items():
            declarations[member] = declaration
            typer_parameters.append(_create_parameter(member, declaration, getattr(group, member, None)))

    def run_command(**texts: Any) -> None:
        values = {
            name: _parse_value(name, declarations[name], text)
            for name, text in texts.items()
            if text not in (None, (), [])
        }
        arguments = {name: group(**_pop_members(group, values)) for name, group in groups.items()}
        command(**values, **arguments)

    run_command.__doc__ = command.__doc__
    run_command.__signature__ = inspect.Signature(typer_parameters)  # type: ignore[attr-defined]
    return run_command


def _pop_members(group: type, values: dict[str, Any]) -> Mapping[str, Any]:
    return {name: values.pop(name) for name in get_declarations(group) if name in values}


def _create_parameter(name: str, declaration: Declaration, default: object) -> inspect.Parameter:
    """Typer sees only booleans, texts and lists of texts."""
    value_type, option = declaration
    parser = get_parser(value_type)
    text_type = bool if value_type is bool else list[str] if parser.is_repeatable else str
    if default is inspect.Parameter.empty:
        default = ...
    elif default is not None and value_type is not bool:
        default = str(default)
    choices = f" One of: {', '.join(get_args(value_type))}." if get_origin(value_type) is Literal else ""
    if isinstance(option, Argument):
        metavar = option.metavar or (name.upper() if default is ... else f"[{name.upper()}]")
        info = typer.Argument(default, description=option.help + choices, metavar=metavar)
    else:
        info = typer.Option(
            default,
            *(option.flags or [format_flag(name)]),
            description=option.help + choices,
            metavar=None if value_type is bool else parser.metavar,
            envvar=option.envvar if isinstance(option, Flag) else None,
            rich_help_panel=option.topic,
        )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=info, annotation=text_type)


def _parse_value(name: str, declaration: Declaration, text: bool | str | list[str]) -> object:
    if isinstance(text, bool):
        return text
    value_type, option = declaration
    value = parse_option(name, value_type, [text] if isinstance(text, str) else text)
    if isinstance(option, Flag) and option.minimum is not None:
        minimum, maximum = option.minimum, option.maximum
        if not minimum <= value <= (value if maximum is None else maximum):
            expected = f"at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
            raise CfduckError(
                t"{Parameter(name)} must be {expected}; got {text}.",
                code="out_of_range",
                parameter=name,
                value=value,
            )
    return value
