"""Reporting a command's error, with each parameter spelled as on the command line."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from typer.core import TyperArgument, TyperOption

from cfduck.cli.terminal import print_message
from cfduck.errors import CfduckError, Parameter, describe_os_error

type CommandParameters = Sequence[TyperArgument | TyperOption]

ALIASES = {"path": "db", "who": "user", "opinions": "rate", "origins": "allow_origin", "hosts": "allow_host"}
"""The parameters of the API and of SQL that have another name in the CLI."""


@contextmanager
def report_errors(command_parameters: CommandParameters) -> Iterator[None]:
    """Exit with one message if the command fails, and silently if the reader of stdout has closed the pipe."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print_message("Interrupted. Uncommitted changes were rolled back.")
        sys.exit(130)
    except CfduckError as error:
        print_message(f"Error: {error.format_message(partial(format_parameter, command_parameters))}")
        sys.exit(1)
    except OSError as error:
        print_message(f"Error: {describe_os_error(error)}")
        sys.exit(1)


def format_parameter(command_parameters: CommandParameters, parameter: Parameter) -> str:
    """A flag with its value, such as `--date-order dmy`, or a positional argument's metavar, such as `USER`."""
    name, value = ALIASES.get(parameter.name, parameter.name), parameter.value
    flag = format_flag(name)
    negative_flag = f"--no-{flag.lstrip('-')}"
    match _find_parameter(command_parameters, name):
        case TyperArgument() as argument:
            metavars = _get_metavars(argument)
            metavar = name.upper() if name.upper() in metavars else metavars[0]
            return metavar if value is None else _format_value(value)
        case TyperOption() as option:
            flag, negative_flag = option.opts[0], next(iter(option.secondary_opts), negative_flag)
    if value is None or isinstance(value, bool):
        return negative_flag if value is False else flag
    return " ".join(
        f"{flag} {_format_value(element)}" for element in (value if isinstance(value, list) else [value])
    )


def format_flag(name: str) -> str:
    """The default flag for a Python name: `-n`, `--min-year`, or `--from` for `from_`."""
    return f"-{name}" if len(name) == 1 else f"--{name.rstrip('_').replace('_', '-')}"


def _find_parameter(command_parameters: CommandParameters, name: str) -> TyperArgument | TyperOption | None:
    by_name = (parameter for parameter in command_parameters if parameter.name == name)
    by_metavar = (
        parameter
        for parameter in command_parameters
        if isinstance(parameter, TyperArgument) and name.upper() in _get_metavars(parameter)
    )
    return next(by_name, None) or next(by_metavar, None)


def _get_metavars(argument: TyperArgument) -> list[str]:
    return re.findall(r"\w+", str(argument.metavar))


def _format_value(value: object) -> str:
    """The inverse of parsing a flag's text, quoted for a shell."""
    match value:
        case Mapping():
            return shlex.quote(
                ",".join(f"{key}={_format_element(element)}" for key, element in value.items())
            )
        case (int() | float() as low, int() | float() as high):
            return f"{low:g}{'..' if low < 0 else '-'}{high:g}"
    return shlex.quote(_format_element(value))


def _format_element(element: object) -> str:
    if isinstance(element, list | tuple):
        return ",".join(map(_format_element, element))
    return "" if element is None else str(element)
