"""The options for reading a file."""

from dataclasses import dataclass, field

from cfduck.errors import CfduckError, Parameter
from cfduck.options import Columns, Names, Placeholder, Scale, Weights


@dataclass(frozen=True)
class ReadOptions:
    columns: Columns = field(default_factory=dict)
    """For a field, a column's name or its 1-based position, or "" to ignore the field."""
    unrated: Placeholder | None = None
    scale: Scale | None = None
    date_order: str | None = None
    skip_bad_rows: bool = False
    implicit: bool = False
    grid: bool = False
    baskets: bool = False
    sheet: str | None = None
    movies_sheet: str | None = None
    weights: Weights = field(default_factory=dict)
    guest: Names | None = None
    """The user ids that mean a guest. They replace the default ones."""
    movie_columns: Columns = field(default_factory=dict)
    catalogue: str | None = None
    link_template: str | None = None
    """None selects the export's default template, and "" disables it. The same holds for `image_template`."""
    image_template: str | None = None
    keep_movies: bool = False
    drop_posted: bool = False

    def __post_init__(self) -> None:
        for name in ("columns", "movie_columns"):
            entries = getattr(self, name).items()
            object.__setattr__(
                self, name, {"movie" if key == "item" else key: column for key, column in entries}
            )
        if self.scale is not None and not self.scale[0] < self.scale[1]:
            raise CfduckError(
                t"{Parameter('scale')} must go from low to high, as in {Parameter('scale', (1, 5))}; got "
                t"{self.scale[0]:g} to {self.scale[1]:g}.",
                code="out_of_range",
                parameter="scale",
                value=self.scale,
            )
        if self.date_order not in (None, "dmy", "mdy"):
            raise CfduckError(
                t'{Parameter("date_order")} must be dmy or mdy; got "{self.date_order}".',
                code="invalid_choice",
                parameter="date_order",
                value=self.date_order,
            )
        if self.catalogue not in (None, "full", "changes"):
            raise CfduckError(
                t'{Parameter("catalogue")} must be full or changes; got "{self.catalogue}".',
                code="invalid_choice",
                parameter="catalogue",
                value=self.catalogue,
            )
        for kind, weight in self.weights.items():
            if not abs(weight) <= 1e9:
                raise CfduckError(
                    t'{Parameter("weights")} must be from -1e9 to 1e9; got {weight:g} for "{kind}".',
                    code="out_of_range",
                    parameter="weights",
                    value=weight,
                )

    @property
    def url_templates(self) -> dict[str, str | None]:
        return {"link": self.link_template, "image": self.image_template}

    @property
    def selected_columns(self) -> Columns:
        return {**self.columns, "rating": ""} if self.implicit else self.columns
