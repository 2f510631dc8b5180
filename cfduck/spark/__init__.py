"""Fit the model and compute all users' lists on Spark. Only this package imports PySpark."""

from cfduck.errors import CfduckError

try:
    import pyarrow  # noqa: F401
    import pyspark  # noqa: F401
except ImportError:
    raise CfduckError(
        "Spark requires PySpark.",
        code="missing_package",
        hint='In cfduck\'s directory, run: pip install ".[spark]"',
    ) from None

from cfduck.spark.exchange import StageMetrics
from cfduck.spark.job import fit_and_list

__all__ = ["StageMetrics", "fit_and_list"]
