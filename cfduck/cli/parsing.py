"""Parsing a flag's text. The option's declared type selects the parser."""

import re
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from cfduck import options
from cfduck.errors import CfduckError, Parameter

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}

type Settings = dict[str, str]
type SettingChoices = dict[str, list[str]]
type SparkProperties = dict[str, str]
type StoredOptions = dict[str, Any]
"""The options of a list, each written as NAME=VALUE, for a placement or a variant."""
type Seconds = float
"""A positive duration, written with a unit."""


class Parser(NamedTuple):
    parse: Callable[[Any], object]
    """Takes one text, or a list of texts if `is_repeatable`. Raises ValueError or KeyError for invalid text."""
    metavar: str = "TEXT"
    expected: str = "text"
    """Completes the error message "--flag must be ..."."""
    is_repeatable: bool = False


def parse_option(name: str, value_type: Any, texts: Sequence[str], *, flag: str | None = None) -> Any:
    """The value of the option `name`, which errors spell as `flag`. Unless it is repeatable, the last text wins."""
    parser = get_parser(value_type)
    if not parser.is_repeatable:
        texts = texts[-1:]
    try:
        # Each text is parsed alone first, so that the error names the invalid one.
        for text in texts:
            value = parser.parse([text] if parser.is_repeatable else text)
    except ValueError, KeyError:
        raise CfduckError(
            t'{flag or Parameter(name)} must be {parser.expected}; got "{text}".', parameter=name, value=text
        ) from None
    return parser.parse(texts) if len(texts) > 1 else value


def get_parser(value_type: Any) -> Parser:
    if get_origin(value_type) is Literal:  # SQL validates the choice, and also accepts custom methods.
        return PARSERS[str]
    if isinstance(value_type, type) and issubclass(value_type, StrEnum):
        return Parser(
            lambda text: value_type(text.lower()), "|".join(value_type), f"one of {', '.join(value_type)}"
        )
    if get_origin(value_type) is list:
        item_parser = get_parser(*get_args(value_type))
        return item_parser._replace(
            parse=lambda texts: list(map(item_parser.parse, texts)), is_repeatable=True
        )
    return PARSERS[value_type]


def _split_assignment(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    if not name.strip():
        raise ValueError(text)
    return name.strip().lower(), value.strip()


def _parse_map(parse_value: Callable[[str], object], texts: Sequence[str]) -> dict[str, object]:
    """Each text is a comma-separated list of NAME=VALUE."""
    entries = [_split_assignment(entry) for text in texts if text for entry in text.split(",")]
    return {name: parse_value(value) for name, value in entries}


def _parse_multimap(texts: Sequence[str]) -> dict[str, list[str]]:
    """Each text is one NAME=VALUE, whose value may contain commas. A name may be repeated."""
    values_by_name: dict[str, list[str]] = {}
    for name, value in map(_split_assignment, texts):
        values_by_name.setdefault(name, []).append(value)
    return values_by_name


def _parse_bound(text: str) -> float | str:
    return text if re.match(r"\d{4}-\d\d-\d\d", text) else float(text)


def _parse_scale(text: str) -> tuple[float, float]:
    if match := re.fullmatch(r"(-?\d*\.?\d+)\s*(?:-|\.\.|,|:|to)\s*(-?\d*\.?\d+)", text.strip()):
        return float(match[1]), float(match[2])
    raise ValueError(text)


def _parse_duration(text: str) -> float:
    if (match := re.fullmatch(r"(\d*\.?\d+) ?([smhd])", text.lower())) and float(match[1]):
        return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]
    raise ValueError(text)


def _parse_setting_choices(texts: Sequence[str]) -> SettingChoices:
    return {
        name.replace("-", "_"): [value.strip() for value in values.split(",")]
        for name, values in map(_split_assignment, texts)
    }


def _parse_stored_options(texts: Sequence[str]) -> StoredOptions:
    """An undeclared name stays text, for the API to reject. A whole number is stored as 0, not 0.0."""
    declarations = options.get_declarations(options.ListOptions)
    stored_options: StoredOptions = {}
    for key, values in _parse_multimap(texts).items():
        name = key.replace("-", "_")
        value_type = declarations[name].type if name in declarations else str
        value = parse_option(name, value_type, values, flag=f"--set {key}")
        stored_options[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return stored_options


def _create_map_parser(parse: Callable[[Any], object], example: str) -> Parser:
    return Parser(parse, "NAME=VALUE", f"NAME=VALUE, such as {example}", is_repeatable=True)


PARSERS: dict[Any, Parser] = {
    str: Parser(str),
    bool: Parser(lambda text: BOOLEANS[text.lower()], expected="true or false"),
    int: Parser(int, "INTEGER", "an integer"),
    float: Parser(float, "NUMBER", "a number"),
    Path: Parser(Path, "PATH"),
    options.RowCount: Parser(int, "INTEGER", "an integer"),
    options.Timestamp: Parser(str, "TIME"),
    options.Placeholder: Parser(str),
    options.Genres: Parser(list, is_repeatable=True),
    options.Names: Parser(list, is_repeatable=True),
    options.Scale: Parser(_parse_scale, "LOW-HIGH", "a range such as 1-5, 0.5-5 or -10..10"),
    options.Attributes: _create_map_parser(_parse_multimap, "brand=Acme"),
    options.Bounds: _create_map_parser(partial(_parse_map, _parse_bound), "price=5 or published=2027-01-01"),
    options.Caps: _create_map_parser(partial(_parse_map, int), "brand=2"),
    options.Weights: _create_map_parser(partial(_parse_map, float), "view=1,cart=3"),
    options.Columns: _create_map_parser(partial(_parse_map, str), "user=customer,movie=2"),
    Seconds: Parser(_parse_duration, "DURATION", "a duration such as 30s, 15m, 6h or 1d"),
    Settings: _create_map_parser(lambda texts: dict(map(_split_assignment, texts)), "recency=0.35"),
    SettingChoices: _create_map_parser(_parse_setting_choices, "recency=0,0.7"),
    SparkProperties: _create_map_parser(
        lambda texts: dict(text.split("=", 1) for text in texts), "spark.executor.cores=4"
    ),
    StoredOptions: _create_map_parser(_parse_stored_options, "trend=0"),
}
