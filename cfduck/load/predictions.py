"""Predicting the ratings for a file of user and movie pairs."""

from typing import Any

from cfduck.load.layouts import fields
from cfduck.load.parsing import open_parser
from cfduck.load.read_options import ReadOptions
from cfduck.load.readers.sources import Source
from cfduck.load.scripts import run_scoped
from cfduck.query.result import QueryResult
from cfduck.storage.database import Database
from cfduck.storage.sql_text import literal, render_call


def predict_file_pairs(db: Database, source: Source, read_options: dict[str, Any]) -> QueryResult:
    def create_query() -> str:
        db.execute("create temp table cf_pairs (user_id varchar, movie_id varchar)")
        with open_parser(db) as parser:
            parser.parse_source(source, fields.PAIRS, ReadOptions(**read_options))
            run_scoped(db, "load/pairs_to_predict")
        return render_call("predict_pairs", "cf_pairs")

    def create_standalone_query() -> str:
        """Return the query with the pairs inlined, so that it needs no temporary table."""
        with db.scope_temporary_tables():
            query = create_query()
            rows = [f"({literal(user)}, {literal(movie)})" for user, movie in db.execute("from cf_pairs")]
        return f"with cf_pairs (user_id, movie_id) as (values {', '.join(rows)}) {query}"

    return QueryResult.from_job(db, create_query, create_standalone_query)
