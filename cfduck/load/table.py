"""The common representation of every input format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

BLANKS = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "--", "(not set)")
SAMPLE_ROWS = 200


@dataclass(frozen=True)
class TextTable:
    name: str
    header: list[str] | None
    sample: list[list[str]]
    """The first rows after the header, all of one width."""
    query: str | None
    """A fast query for the text columns c0, c1, ... and problem. None if only the tolerant query can read the file."""
    first_line: int = 1
    """The line number of the first row of `query`."""
    rows: int | None = None
    """The row count of `query` if each row is one line."""
    build_tolerant_query: Callable[[bool], str] | None = None
    """For text files: builds a slower query that tolerates malformed rows and has exact line numbers in `line`.

    Its argument is whether the last column is a title, which may contain unquoted delimiters.
    """
    is_ragged: bool = False
    """Whether the rows vary widely in length."""
    column_stats: dict[int, tuple[float, list[str]]] = field(default_factory=dict)
    """For each column with blanks in the sample: its fill rate over all rows, and its most frequent values."""

    @property
    def width(self) -> int:
        return len(self.header or self.sample[0])

    @property
    def labels(self) -> list[str]:
        """The columns' names, or their numbers where they have none."""
        return [name or str(position) for position, name in enumerate(self.header or [""] * self.width, 1)]

    def get_tolerant_query(self) -> str:
        """Return a query that tolerates malformed rows."""
        return self.build_tolerant_query(False) if self.build_tolerant_query else str(self.query)

    def get_column_sample(self, index: int) -> list[str]:
        cells = [row[index].strip() for row in self.sample]
        is_blank_in_sample = index in self.column_stats and not get_nonblank_cells(cells)
        return (
            (self.column_stats[index][1] * len(cells) + cells)[: len(cells)] if is_blank_in_sample else cells
        )

    @cached_property
    def fill_rates(self) -> list[float]:
        """For each column, the share of rows in which it is not blank."""
        return [
            self.column_stats[index][0]
            if index in self.column_stats
            else len(get_nonblank_cells(self.get_column_sample(index))) / len(self.sample)
            for index in range(self.width)
        ]


def get_nonblank_cells(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip().lower() not in BLANKS]
