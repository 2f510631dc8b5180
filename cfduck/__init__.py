"""A collaborative-filtering recommender that lives in a DuckDB file."""

# DuckDB is imported on first use, so that the CLI can handle a Ctrl-C before that.
lazy from cfduck.errors import CfduckError
lazy from cfduck.recommender.api import Recommender, changing, connect, publish, refresh, restore

__all__ = ["CfduckError", "Recommender", "changing", "connect", "publish", "refresh", "restore"]
__version__ = "0.5.0"
