"""The state that a load's stages share."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field

from cfduck.errors import NoRowsError
from cfduck.load.parsing import FileParser, Parsed
from cfduck.load.read_options import ReadOptions
from cfduck.load.readers.sources import LocatedSource
from cfduck.load.strategy import LoadStrategy
from cfduck.load.table import TextTable
from cfduck.storage.database import Database


@dataclass(frozen=True)
class LoadContext:
    """The inputs of one load, and what its stages add. The dictionaries are keyed by role: ratings, movies or links."""

    parser: FileParser
    options: ReadOptions
    strategy: LoadStrategy
    files: dict[str, list[LocatedSource]] = field(default_factory=dict)
    is_replace: bool = False
    """Whether the caller asked to replace. `strategy` does not show that in a database with no ratings."""
    tables: dict[str, list[TextTable]] = field(default_factory=dict)
    """The files that have been opened."""
    metadata: dict[str, Parsed] = field(default_factory=dict)
    """The metadata files that have been parsed, into cf_movies and cf_links."""
    notes: list[str] = field(default_factory=list)
    """Becomes LoadSummary.notes."""

    @property
    def db(self) -> Database:
        return self.parser.db

    def allow_empty_append(self) -> AbstractContextManager[None]:
        """Suppress NoRowsError in an append, since a daily export may have no new rows."""
        return suppress(NoRowsError) if self.strategy is LoadStrategy.APPEND else nullcontext()
