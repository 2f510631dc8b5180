"""The declaration of every option: its name, type and help.

The CLI's flags, the HTTP fields and the signatures of the SQL macros are derived from these. None means the default.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import reduce
from numbers import Integral
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args, get_type_hints
lazy from difflib import get_close_matches

from cfduck.errors import CfduckError

Method = Literal["auto", "learned", "user", "item", "textbook", "genre", "popular", "trending", "again"]
SimilarMethod = Literal["auto", "learned", "item", "genre"]
PlacementQueryType = Literal["recommend", "similar", "basket"]
Id = str | int
Genres = str | Sequence[str]
Names = Id | Sequence[Id]
Attributes = Mapping[str, str | Sequence[str]]
IdTypes = Mapping[str, type]
Events = Sequence[Mapping[str, object]]
Bounds = Mapping[str, float | str | date]
Action = Literal["hide", "ignore", "boost", "pin"]
Caps = Mapping[str, int]
Columns = Mapping[str, str | int]
Scale = tuple[float, float]
Placeholder = str | float
Weights = Mapping[str, float]
type RowCount = int
type Timestamp = str | date


CALL_ONLY = ("by_id", "lenient", "placement")
"""The options that a placement cannot store."""


class Topic(StrEnum):
    """A heading in --help, in the order shown."""

    GENERAL = "Options"
    HISTORY = "Ratings and clicks"
    SCORING = "Scoring"
    FILTERS = "Filters"
    VARIETY = "Variety"
    NEIGHBORS = "Neighbors"
    IDS = "Ids and titles"
    SPLIT = "Train/test split"
    READING = "Input files"
    OUTPUT = "Output"
    DATABASE = "Database"


@dataclass(frozen=True)
class Option:
    help: str
    topic: Topic = Topic.GENERAL
    is_constant: bool = False
    """Whether it selects the query plan, so that SQL cannot take it from a column or a placement."""
    flags: tuple[str, ...] = ()
    """Its spellings in the CLI, unless they follow from its name. "--on/--off" gives a boolean both values."""
    has_http_field: bool = True


class Declaration(NamedTuple):
    type: Any
    """Selects the parser in cli/parsing.py, and the bounds in serve/schemas.py."""
    option: Option


class Length(TypedDict, total=False):
    n: Annotated[RowCount | None, Option("Rows to list.  [default: the setting n]")]


class Recency(TypedDict, total=False):
    recency: Annotated[
        float | None, Option("Extra weight of a user's latest ratings. 0 disables it.", Topic.SCORING)
    ]


class Scoring(Recency, total=False):
    method: Annotated[
        Method | None,
        Option(
            "The scoring method, or the name of a custom macro my_NAME.",
            Topic.SCORING,
            is_constant=True,
        ),
    ]


class Novelty(TypedDict, total=False):
    novelty: Annotated[
        float | None, Option("From 0 to 1: how much popularity to trade for discovery.", Topic.VARIETY)
    ]


class Trend(TypedDict, total=False):
    trend: Annotated[float | None, Option("Weight of recent popularity. 0 disables it.", Topic.SCORING)]


class Support(TypedDict, total=False):
    min_support: Annotated[
        int | None,
        Option("Minimum number of neighbors, rated movies or orders that support a row.", Topic.FILTERS),
    ]


class IncludeSeen(TypedDict, total=False):
    include_seen: Annotated[
        bool | None, Option("Include items that the user already has, for repeat purchases.", Topic.FILTERS)
    ]


class Lenient(TypedDict, total=False):
    lenient: Annotated[
        bool | None,
        Option(
            "Skip unknown movies, and give a fallback list for an unknown user or movie, "
            "or for a basket with no result.",
            Topic.IDS,
            has_http_field=False,
        ),
    ]


class ById(TypedDict, total=False):
    by_id: Annotated[
        bool | None,
        Option("Treat every movie name as an id, never as a title.", Topic.IDS, has_http_field=False),
    ]


class Cutoffs(TypedDict, total=False):
    measure: Annotated[
        Literal["pearson", "cosine", "euclidean", "jaccard"] | None,
        Option("The similarity measure.", Topic.NEIGHBORS, is_constant=True),
    ]
    candidates: Annotated[
        int | None,
        Option(
            "Number of candidates to compare: those with the largest overlap.",
            Topic.NEIGHBORS,
            is_constant=True,
        ),
    ]
    neighbors: Annotated[
        int | None, Option("Number of nearest neighbors.", Topic.NEIGHBORS, is_constant=True)
    ]
    min_overlap: Annotated[
        int | None,
        Option("Minimum number of movies, or raters, in common.", Topic.NEIGHBORS, is_constant=True),
    ]
    min_similarity: Annotated[
        float | None, Option("Minimum similarity of a neighbor.", Topic.NEIGHBORS, is_constant=True)
    ]
    shrinkage: Annotated[
        float | None,
        Option("Multiply similarity by overlap / (overlap + this).", Topic.NEIGHBORS, is_constant=True),
    ]


class AllowDeny(TypedDict, total=False):
    allow: Annotated[Names | None, Option("List only this one. May be repeated.", Topic.FILTERS)]
    deny: Annotated[Names | None, Option("Never list this one. May be repeated.", Topic.FILTERS)]


class UseRules(TypedDict, total=False):
    use_rules: Annotated[
        bool | None,
        Option(
            "Apply the stored rules.  [default: on]",
            Topic.FILTERS,
            flags=("--use-rules/--no-rules",),
        ),
    ]


class SinkShown(TypedDict, total=False):
    sink_shown: Annotated[
        bool | None,
        Option(
            "Demote items with many impressions and no response.  [default: on]",
            Topic.SCORING,
            flags=("--sink-shown/--keep-shown",),
        ),
    ]


class Conditions(TypedDict, total=False):
    attribute: Annotated[
        Attributes | None,
        Option("Only items with this attribute, as brand=Acme. May be repeated.", Topic.FILTERS),
    ]
    at_least: Annotated[
        Bounds | None,
        Option(
            "Only items with at least this value, as stock=1 or published=2027-01-01. May be repeated.",
            Topic.FILTERS,
        ),
    ]
    at_most: Annotated[
        Bounds | None,
        Option("Only items with at most this value, as price=5. May be repeated.", Topic.FILTERS),
    ]


class RuleOptions(Conditions, total=False):
    genre: Annotated[
        Genres | None, Option("Only this genre, or any of several. May be repeated.", Topic.FILTERS)
    ]
    starts: Annotated[
        Timestamp | None, Option("The rule's start, as 2027-03-01 or with a time. UTC by default.")
    ]
    ends: Annotated[Timestamp | None, Option("The rule's end, exclusive.")]
    placement: Annotated[str | None, Option("Apply the rule only in this placement.")]


class Filters(AllowDeny, Conditions, UseRules, total=False):
    genre: Annotated[
        Genres | None, Option("Only this genre, or any of several. May be repeated.", Topic.FILTERS)
    ]
    exclude_genre: Annotated[Genres | None, Option("Exclude this genre. May be repeated.", Topic.FILTERS)]
    min_year: Annotated[int | None, Option("Released in this year or later.", Topic.FILTERS)]
    max_year: Annotated[int | None, Option("Released in this year or earlier.", Topic.FILTERS)]
    min_ratings: Annotated[int | None, Option("Rated by at least this many users.", Topic.FILTERS)]
    placement: Annotated[
        str | None, Option("Use the options and the rules of this placement.", Topic.FILTERS)
    ]


class Variety(TypedDict, total=False):
    diversity: Annotated[
        float | None,
        Option(
            "From 0 to 1: the penalty for similarity to higher-ranked rows.", Topic.VARIETY, is_constant=True
        ),
    ]
    max_per: Annotated[
        Caps | None,
        Option(
            "Maximum number of rows for each value of an attribute, as brand=2. May be repeated.",
            Topic.VARIETY,
            is_constant=True,
        ),
    ]


class WhyOptions(Scoring, Trend, Novelty, Lenient, Cutoffs, UseRules, SinkShown, total=False):
    pass


class GroupOptions(Length, WhyOptions, Filters, Variety, total=False):
    pass


class Ordering(TypedDict, total=False):
    order_by: Annotated[
        Literal["score", "predicted"] | None,
        Option("The sort key of the list.", Topic.SCORING, is_constant=True),
    ]


class ListOptions(GroupOptions, ById, Support, IncludeSeen, Ordering, total=False):
    pass


class EventWeights(TypedDict, total=False):
    weights: Annotated[
        Weights | None,
        Option("The weight of each kind of event, as view=1,cart=3,purchase=5.", Topic.READING),
    ]


class SparkOptions(
    Length,
    Recency,
    Trend,
    Novelty,
    Filters,
    Variety,
    Support,
    IncludeSeen,
    Ordering,
    EventWeights,
    total=False,
):
    pass


class SimilarAllOptions(Length, ById, Novelty, Lenient, Cutoffs, Filters, Variety, total=False):
    method: Annotated[SimilarMethod | None, Option("The scoring method.", Topic.SCORING, is_constant=True)]


class SimilarOptions(SimilarAllOptions, IncludeSeen, total=False):
    pass


class NeighborOptions(Length, Cutoffs, UseRules, total=False):
    method: Annotated[
        Literal["user", "textbook"] | None,
        Option("The method whose cutoffs to use.", Topic.SCORING, is_constant=True),
    ]


class BasketOptions(Length, ById, Support, Novelty, Lenient, Filters, Variety, IncludeSeen, total=False):
    pass


class FallbackOptions(Length, ById, Lenient, Filters, Variety, total=False):
    pass


class NoOptions(TypedDict):
    pass


class AudienceOptions(Length, Scoring, Support, IncludeSeen, AllowDeny, UseRules, total=False):
    pass


class Splitting(TypedDict, total=False):
    split: Annotated[
        Literal["date", "latest", "random"] | None,
        Option("What to hold out.  [default: in time, if dated]", Topic.SPLIT),
    ]
    test_share: Annotated[float | None, Option("The share of ratings to hold out.", Topic.SPLIT)]
    seed: Annotated[int | None, Option("The seed of the random split.", Topic.SPLIT)]
    date: Annotated[str | None, Option("Hold out everything from this day on, as 2016-01-01.", Topic.SPLIT)]
    k: Annotated[
        int | None,
        Option("The length of the lists.  [default: the setting n]", Topic.SPLIT, flags=("-k", "--k")),
    ]
    liked: Annotated[
        float | None,
        Option("The lowest rating that is a hit.  [default: the top quarter of the scale]", Topic.SPLIT),
    ]


class ValidationOptions(Splitting, IncludeSeen, total=False):
    pass


class SplitOptions(ValidationOptions, total=False):
    folds: Annotated[
        int | None, Option("Number of cross-validation folds. Their results are pooled.", Topic.SPLIT)
    ]


class ColumnOptions(TypedDict, total=False):
    columns: Annotated[
        Columns | None,
        Option("Which column is which, by name or number: user=..,movie=..,rating=..,time=..", Topic.READING),
    ]


class Reading(ColumnOptions, total=False):
    scale: Annotated[Scale | None, Option("The file's rating scale, such as 1-5 or -10..10.", Topic.READING)]
    unrated: Annotated[
        Placeholder | None, Option("A rating, such as 0, that only means seen.", Topic.READING)
    ]
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option("For dates such as 01/02/2024.", Topic.READING)
    ]


class Loading(Reading, EventWeights, total=False):
    implicit: Annotated[
        bool | None,
        Option("Implicit feedback: no column is a rating, and a row means seen or bought.", Topic.READING),
    ]
    grid: Annotated[
        bool | None,
        Option("Wide format: one row per user and one column per movie, even with no header.", Topic.READING),
    ]
    baskets: Annotated[
        bool | None,
        Option("Each row is a basket: its items side by side, or a mark under each item.", Topic.READING),
    ]
    sheet: Annotated[
        str | None, Option("A workbook's sheet.  [default: the one with the right headings]", Topic.READING)
    ]
    movies_sheet: Annotated[str | None, Option("The same as --sheet for the movies.", Topic.READING)]
    catalogue: Annotated[
        Literal["full", "changes"] | None,
        Option(
            "Whether the movies are the full catalog or changes to it.  [default: detected]",
            Topic.READING,
        ),
    ]
    movie_columns: Annotated[
        Columns | None,
        Option("The same as --columns for the movies: movie=..,title=..,genres=..", Topic.READING),
    ]
    link_template: Annotated[
        str | None,
        Option(
            "Each product's link, as /p/{Column}, or '' for none.  [default: the export's pattern]",
            Topic.READING,
        ),
    ]
    image_template: Annotated[
        str | None, Option("The same as --link-template for each product's image.", Topic.READING)
    ]
    guest: Annotated[
        Names | None,
        Option(
            "An id that a log's guests share, or '' for none. May be repeated.  [default: guest, 0 and the like]",
            Topic.READING,
        ),
    ]
    skip_bad_rows: Annotated[
        bool | None, Option("Load the valid rows, and store the others in rejected_rows.", Topic.READING)
    ]


class Evaluation(SplitOptions, Reading, total=False):
    pass


def get_declarations(group: type) -> dict[str, Declaration]:
    """The options of a TypedDict or dataclass, including inherited ones, by name."""
    annotations = get_type_hints(group, include_extras=True)
    return {name: read_declaration(annotation) for name, annotation in annotations.items()}


def read_declaration(annotation: Any) -> Declaration:
    """Split `Annotated[type | None, Option(...)]`. The type is without its `| None`."""
    value_type, option = get_args(annotation)
    members = get_args(value_type) if isinstance(value_type, UnionType) else [value_type]
    return Declaration(reduce(or_, [member for member in members if member is not NoneType]), option)


def validate_options(
    options: Mapping[str, Any], known: type | Collection[str], kind: str = "option"
) -> dict[str, Any]:
    """Return the options that are not None. Raises CfduckError for a name that is not in `known`."""
    names = list(known.__annotations__ if isinstance(known, type) else known)
    for name, value in options.items():
        if name not in names:
            nearest = get_close_matches(name, names, n=1)
            advice = f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
            raise CfduckError(
                f'Unknown {kind} "{name}". {advice}', code=f"unknown_{kind}", parameter=name, value=value
            )
    return {name: value for name, value in options.items() if value is not None}


def merge_options(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`overrides` win over `defaults`, except that their `deny` lists are concatenated."""
    merged = {**defaults, **overrides}
    if "deny" in defaults and "deny" in overrides:
        merged["deny"] = [*to_tuple(defaults["deny"]), *to_tuple(overrides["deny"])]
    return merged


def to_tuple(names: Any) -> tuple[Any, ...]:
    """None, one id or name, or several, as a tuple."""
    return () if names is None else (names,) if isinstance(names, str | Integral) else tuple(names)
