"""Start Spark for the command line, and translate its exceptions."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from cfduck.errors import CfduckError
from cfduck.spark.task import ERROR_NOTE_PREFIX

MIN_JAVA_VERSION = 17
LOG_CONFIG_PATH = Path(__file__).absolute().with_name("log4j2.properties")


def check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    version_output = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(?:1\.)?(\d+)', version_output)
    if not version or int(version[1]) < MIN_JAVA_VERSION:
        problem = (
            f"this is Java {version[1]}"
            if version
            else f"there is none {'in JAVA_HOME' if home else 'on the PATH'}"
        )
        raise CfduckError(
            f"Spark requires Java {MIN_JAVA_VERSION} or later, and {problem}. Install it, or set JAVA_HOME.",
            code="missing_package",
        )


@contextmanager
def open_session(master: str, settings: Mapping[str, str]) -> Iterator[SparkSession]:
    """Yield a session with the web UI and logging disabled. A local session listens only on loopback."""
    check_java()
    defaults = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.defaultJavaOptions": f"-Dlog4j2.configurationFile={LOG_CONFIG_PATH.as_uri()}",
        "spark.driver.maxResultSize": "0",
    }
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with translate_spark_errors(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pyspark")  # They are about pandas, which is not used.
        spark = (
            SparkSession.builder.master(master)
            .appName("cfduck")
            .config(map={**defaults, **settings})
            .getOrCreate()
        )
        logging.disable()  # Py4J logs a traceback for a Ctrl-C.
        try:
            yield spark
        finally:
            spark.stop()
            logging.disable(logging.NOTSET)


@contextmanager
def translate_spark_errors() -> Iterator[None]:
    """Re-raise a task's CfduckError, or wrap the first line of Spark's error in one."""
    try:
        yield
    except (Py4JError, PySparkException) as error:
        text = str(error)
        if fields := re.search(rf"^\s*{ERROR_NOTE_PREFIX}(.*)", text, flags=re.MULTILINE):
            raise CfduckError(**json.loads(fields[1])) from error
        if re.search("No module named '(cfduck|duckdb|pyarrow)", text):
            raise CfduckError(
                "cfduck is not installed in an executor's Python.",
                code="missing_package",
                hint='On each executor, run: pip install ".[spark]"',
            ) from error
        cause = re.sub(r"^An error occurred while calling .*\n: ", "", text.strip())
        python_errors = re.findall(r"^\s*([\w.]+Error: .*)", text, flags=re.MULTILINE)
        raise CfduckError(
            f"Spark failed: {[*python_errors, cause.splitlines()[0]][0][:500]}", code="spark_failed"
        ) from error
