"""A query type is a sequence of steps. A plan renders them as the CTEs of one SQL query."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from textwrap import indent
from typing import Any, Literal, NamedTuple

from cfduck.options import PlacementQueryType
from cfduck.query.request import QueryRequest
from cfduck.storage.cache import CachedTable
from cfduck.storage.scripts import find_macro
from cfduck.storage.snapshot import Dependency
from cfduck.storage.sql_text import Sql, render_call

CUSTOM_METHOD_PREFIX = "my_"

type Materialization = Literal["", "materialized", "not materialized"]
type InputRenderer = Callable[[Sequence[QueryRequest], Mapping[str, Any]], str]


@dataclass(frozen=True)
class Step:
    """A CTE that calls a macro in cf_internal.

    The macro is passed, by name, each option and argument that its signature has. It may also take `method`,
    `query_type`, and `previous`, the name of the preceding CTE. A step with the name of the preceding one refines
    it, and that one is renamed base_NAME.
    """

    name: str
    macro: str | None = None
    """None calls the scoring method's own macro for this step, as sql/methods/interface.sql describes."""
    materialization: Materialization = ""
    is_needed: Callable[[Plan], object] = lambda plan: True
    """Whether a call needs the step. A public macro has every step."""
    render_input: InputRenderer | None = None
    """Replaces the macro for requests whose ids are resolved."""
    dependency: Dependency | None = None
    """Set for a step that is the same for all requests, so that its rows can be cached."""
    is_cache_only: bool = False
    """Whether it only adapts a cached step to one call, so that a public macro lacks it."""
    indirect_options: tuple[str, ...] = ()
    """The options that such a step reads from earlier steps."""

    @property
    def parameters(self) -> tuple[str, ...]:
        source = find_macro(self.macro) if self.macro else None
        return source.parameters if source else ()


@dataclass(frozen=True)
class QueryType:
    """The definition of a public macro, and of the call of the same name in each interface."""

    name: str
    description: str
    parameters: tuple[str, ...]
    """The required fields of a QueryRequest."""
    options: type
    steps: tuple[Step, ...]
    """The last is called `result`."""
    output: str
    """The final select, from `result`."""
    method_resolver: str | None = None
    """The scalar macro that chooses the scoring method, if the query type has one."""
    leading_parameters: tuple[str, ...] = ()
    """The optional fields of a QueryRequest that a macro also takes by position."""
    named_parameters: tuple[str, ...] = ()
    defaults: Mapping[str, object] = field(default_factory=dict)
    """Values for options that a call omits, in the place of the settings."""
    input_options: tuple[str, ...] = ()
    """The options that only the first step takes, because their names have another meaning in later ones."""
    question: PlacementQueryType | None = None
    """The kind of placement that it takes."""
    reads_all_events: bool = False
    """Whether it reads other users' pending events even with the learned method."""
    is_bulk: bool = False
    """Whether it returns a list for every user or movie, and so runs in blocks."""
    fallback: QueryType | None = None
    """With `lenient`, the query whose rows replace a list that has no score."""

    def render_method_call(self, method: str, cutoffs: str) -> str:
        """SQL for the scoring method. Both arguments are SQL; `cutoffs` is empty text if a call has none."""
        if self.method_resolver is None:
            return "cf_internal.fastest_method()"
        return f"cf_internal.{self.method_resolver}({method}, {cutoffs})"


class Cte(NamedTuple):
    name: str
    query: str
    materialization: Materialization = ""


@dataclass(frozen=True)
class Plan:
    """The steps of one call."""

    query_type: QueryType
    method: str | None
    """The resolved scoring method, or SQL for it in a public macro."""
    arguments: Mapping[str, Any]
    """The options, and the fields of the request."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """Queries that replace the macros of input steps, by step name."""
    tables: Mapping[str, CachedTable] = field(default_factory=dict)
    """Stored results that replace steps, by step name. The plan keeps them alive."""
    allowed_ids: Sequence[str] | None = None
    """The option `allow`, where the cached catalog was computed without it."""
    columns: Sequence[str] | None = None
    """The result columns that the caller reads, or None for all."""
    expands_macros: bool = False
    """Whether a macro with no parameters is written out, for a person to read or edit."""

    @property
    def is_public_macro(self) -> bool:
        return isinstance(self.method, Sql)

    def needs_column(self, column: str) -> bool:
        return self.columns is None or column in self.columns

    def may_hold(self, step_name: str, condition: str) -> bool:
        """Evaluate an aggregate condition over a stored step. True if the step is not stored."""
        return step_name not in self.tables or bool(self.tables[step_name].fetch_row(condition)[0])

    def iter_steps(self) -> Iterator[Step]:
        for step in self.query_type.steps:
            if not step.is_cache_only if self.is_public_macro else step.is_needed(self):
                yield step

    def render(self, output: str | None = None) -> str:
        return render_query(self.render_ctes(), output or self.query_type.output)

    def render_ctes(self) -> list[Cte]:
        ctes: list[Cte] = []
        for step in self.iter_steps():
            is_refinement = bool(ctes) and ctes[-1].name == step.name
            if is_refinement:
                ctes[-1] = ctes[-1]._replace(name=f"base_{step.name}")
            if step.dependency and step.name in self.tables:
                ctes.append(Cte(step.name, f"from {self.tables[step.name].name}", "not materialized"))
            elif query := self.inputs.get(step.name) or self._render_step(
                step, ctes[-1].name if ctes else None
            ):
                ctes.append(Cte(step.name, query, step.materialization))
        return ctes

    def render_shared_step(self, step: Step) -> str:
        """A standalone query for a step with a `dependency`. Its text has only the options that affect its rows."""
        steps = self.query_type.steps
        start = next(index for index, earlier in enumerate(steps) if earlier.dependency)
        names = {*step.parameters, *step.indirect_options} - set(self.query_type.input_options)
        return Plan(
            replace(self.query_type, steps=steps[start : steps.index(step) + 1], defaults={}),
            self.method,
            {name: value for name, value in self._get_arguments().items() if name in names},
        ).render(f"from {step.name}")

    def _get_arguments(self) -> dict[str, Any]:
        return {**self.query_type.defaults, **self.arguments}

    def _render_step(self, step: Step, previous: str | None) -> str | None:
        """None if the scoring method has no such step."""
        if step.macro:
            return self._render_call(step.macro, self._select_arguments(step, previous))
        if self.is_public_macro or str(self.method).startswith(CUSTOM_METHOD_PREFIX):
            return render_call("cf_internal.step", method=self.method, name=step.name)
        macro = f"{self.method}_{step.name}"
        return self._render_call(macro, {}) if find_macro(macro) else None

    def _select_arguments(self, step: Step, previous: str | None) -> dict[str, Any]:
        available = self._get_arguments() | {
            "method": self.method,
            "query_type": self.query_type.name,
            "previous": previous,
            "allowed_ids": self.allowed_ids,
        }
        hidden = () if previous is None else self.query_type.input_options
        return {name: available.get(name) for name in step.parameters if name not in hidden}

    def _render_call(self, macro: str, arguments: Mapping[str, Any]) -> str:
        source = find_macro(macro)
        if self.expands_macros and source and not source.parameters:
            return f"\n{indent(source.body, '    ')}\n"
        required = source.required_parameters if source else ()
        nulls = {name: Sql("null") for name in required if arguments.get(name) is None}
        return render_call(f"cf_internal.{macro}", **{**arguments, **nulls})


def render_query(ctes: Sequence[Cte], output: str) -> str:
    definitions = [
        f"{name} as {f'{materialization} ' if materialization else ''}({query})"
        for name, query, materialization in ctes
    ]
    return "with " + ",\n".join(definitions) + f"\n{output}"
