"""Generates the public macros in sql/api from the registry: python -m cfduck.query.macros"""

import re
import textwrap
from pathlib import Path

from cfduck import options
from cfduck.query.fallback import add_fallback
from cfduck.query.plan import Cte, Plan, QueryType, render_query
from cfduck.query.registry import QUERY_TYPES
from cfduck.storage.scripts import SQL
from cfduck.storage.sql_text import Sql, literal, render_call

HEADER = "-- Generated from cfduck/query/registry.py. The steps are in steps/ and ../methods/. NULL means the default."
LINE_WIDTH = 130
INDENT = "    "
PLACEMENT_MACROS = {
    options.Genres: "placement_list",
    options.Names: "placement_movies",
    options.Attributes: "placement_map",
    options.Bounds: "placement_map",
}
"""By the option's type, the macro in sql/api/steps/placement.sql that applies a placement's value."""


def get_macro_path(query_type: QueryType) -> Path:
    return SQL / "api" / f"{query_type.name}.sql"


def render_macro(query_type: QueryType) -> str:
    """Return the SQL of the internal macro NAME_steps, and of the public macro that calls it.

    The public macro resolves the method and applies the placement's options.
    """
    # n and method come first, since a caller may give those by position.
    option_names = sorted(
        query_type.options.__annotations__, key=lambda name: (name != "n", name != "method")
    )
    optional = [*query_type.leading_parameters, *option_names, *query_type.named_parameters]
    arguments = {name: Sql(name) for name in (*query_type.parameters, *optional)} | _render_options(
        query_type
    )
    plan = Plan(query_type, Sql("method"), {name: Sql(name) for name in arguments})
    ctes = plan.render_ctes()
    if fallback := query_type.fallback:
        fallback_arguments = {name: Sql(name) for name in fallback.options.__annotations__}
        ctes = add_fallback(ctes, plan, Plan(fallback, Sql("fallback_method"), fallback_arguments))
        arguments["fallback_method"] = Sql(fallback.render_method_call("null", "''"))
    steps_macro = f"cf_internal.{query_type.name}_steps"
    steps = render_query(ctes, query_type.output)
    body = render_call(steps_macro, **arguments)
    signature = ", ".join([*query_type.parameters, *(f"{name} := null" for name in optional)])
    statements = [
        f"create or replace macro {steps_macro}({', '.join(arguments)}) as table\n{steps}",
        f"create or replace macro {query_type.name}({signature}) as table\n"
        + (render_query([_render_placement_step(query_type)], body) if query_type.question else body),
        f"comment on macro table {query_type.name} is\n{literal(query_type.description)}",
    ]
    wrapped = ["\n".join(map(_wrap_call, statement.splitlines())) for statement in statements]
    return f"{HEADER}\n{';\n\n'.join(wrapped)};\n"


def _render_options(query_type: QueryType) -> dict[str, Sql]:
    """The arguments that the public macro does not pass on unchanged."""
    declarations = options.get_declarations(query_type.options)
    cutoffs = ", ".join(name for name in options.Cutoffs.__annotations__ if name in declarations)
    method = query_type.render_method_call("method", f"concat({cutoffs})" if cutoffs else "''")
    arguments = {"method": Sql(method)}
    for name, (option_type, option) in declarations.items():
        if name in query_type.defaults:
            arguments[name] = Sql(f"coalesce({name}, {literal(query_type.defaults[name])})")
        elif query_type.question and name not in options.CALL_ONLY and not option.is_constant:
            macro = PLACEMENT_MACROS.get(option_type, "placement_value")
            arguments[name] = Sql(f"cf_internal.{macro}(placement, '{name}', {name})")
    return arguments


def _render_placement_step(query_type: QueryType) -> Cte:
    declarations = options.get_declarations(query_type.options)
    entries = ", ".join(
        f"'{name}': {name}" for name, (_, option) in declarations.items() if option.is_constant
    )
    query = render_call(
        "cf_internal.placement_options", Sql("placement"), query_type.question, Sql(f"{{{entries}}}")
    )
    return Cte("cf_placement", query)


def _wrap_call(line: str) -> str:
    """Put the arguments of a long call on lines of their own. No line break falls inside an argument's parentheses."""
    parts = re.fullmatch(r"(.*?(?:cf_internal\.|macro )\w+\()(.*?)(\) as table|\)\),?|\))", line)
    if len(line) <= LINE_WIDTH or not parts:
        return line
    start, arguments, end = parts.groups()
    if line.startswith("from"):
        arguments, end = arguments + end[:-1], ")"
    unbreakable = re.sub(r",\0(?![^(]*\))", ", ", arguments.replace(" ", "\0"))
    wrapped = textwrap.fill(
        unbreakable, LINE_WIDTH, initial_indent=INDENT, subsequent_indent=INDENT, break_long_words=False
    )
    return f"{start}\n{wrapped.replace('\0', ' ')}\n{end}"


def main() -> None:
    for query_type in QUERY_TYPES.values():
        get_macro_path(query_type).write_text(render_macro(query_type), encoding="utf-8")


if __name__ == "__main__":
    main()
