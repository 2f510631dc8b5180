"""Unusual paths, full disks, signals and oversized inputs."""

import gzip
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import duckdb
import pytest
from support import CFDUCK, INPUTS, generate_club_ratings, run_process

from cfduck.load.readers import files, workbooks

CLEAN_CSV = INPUTS / "same-clean.csv"

INTERRUPTED_IMPORT = """
import os, signal, sys
class Interrupting:
    def find_spec(self, name, *rest):
        if name == "duckdb":
            os.kill(os.getpid(), signal.SIGINT)
sys.meta_path.insert(0, Interrupting())
from cfduck.__main__ import program
program()
"""


def read_cpu_seconds(pid):
    user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def create_file_size_limiter(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_first_load_on_full_disk_can_be_retried(cli):
    process = run_process("load", CLEAN_CSV, preexec_fn=create_file_size_limiter(100))
    assert process.stderr.startswith("Error: The disk is full")
    assert list(Path().iterdir()) == []
    Path("cfduck.duckdb").touch()  # As a kill would leave it.
    cli("load", CLEAN_CSV, "--no-build")


def test_sigint_during_import_prints_no_traceback():
    process = subprocess.run([sys.executable, "-c", INTERRUPTED_IMPORT, "info"], capture_output=True)
    assert (process.returncode, process.stderr) == (130, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the CPU time from /proc")
def test_sigint_interrupts_a_running_query(critics_file):
    """The query would run for days in one DuckDB task, without returning to Python."""
    query = "copy (select 1) to 'started'; "
    query += "select max(md5(a.range::text || b.range)) from range(2000) as a, range(100000000000) as b"
    with subprocess.Popen([*CFDUCK, "sql", query, "--db", critics_file], stderr=subprocess.PIPE) as process:
        while not Path("started").exists() and process.poll() is None:
            time.sleep(0.05)
        # Planning takes milliseconds of CPU time, so after 0.5 s of it the query is running, even under load.
        cpu_deadline = read_cpu_seconds(process.pid) + 0.5
        while process.poll() is None and read_cpu_seconds(process.pid) < cpu_deadline:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_non_utf8_paths_work_except_for_the_database(cli):
    latin1_name = os.fsdecode(b"caf\xe9")
    Path(f"{latin1_name}.csv").write_bytes(CLEAN_CSV.read_bytes())
    assert "11 loaded" in cli("load", f"{latin1_name}.csv", "--no-build").out
    cli("load", CLEAN_CSV, "--db", f"{latin1_name}.duckdb", fails="is not UTF-8")
    cli("recommend", "Ana", "--output", f"{latin1_name}.json")
    assert "Salt, Again" in Path(f"{latin1_name}.json").read_text()


@pytest.mark.usefixtures("blank_default_file")
def test_directories_named_like_hive_partitions_are_not_parsed(cli, monkeypatch):
    Path("rating=9/user_id=x").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(Path("rating=9/user_id=x").absolute()))
    generate_club_ratings().to_json("rating=9/all.json.gz", orient="records")
    cli("load", "rating=9/all.json.gz", "--no-build")
    assert "Users    90" in cli("info").out
    assert "popular" in cli("evaluate", "--method", "popular").out


def test_oldest_duckdb_storage_version_is_supported(cli):
    duckdb.connect("cfduck.duckdb", config={"storage_compatibility_version": "v0.10.2"}).close()
    cli("load", CLEAN_CSV)
    assert "Salt, Again" in cli("recommend", "Ana", "--min-ratings", "1").out


@pytest.mark.usefixtures("blank_default_file")
def test_load_reads_standard_input():
    assert "11 loaded" in run_process("load", "-", "--no-build", input=CLEAN_CSV.read_text()).stdout


def test_distant_workbook_cell_does_not_expand_the_sheet():
    process = run_process(
        "load",
        INPUTS / "misreads/stray-cell.xlsx",
        "--no-build",
        preexec_fn=create_file_size_limiter(20_000_000),
    )
    assert "2 loaded" in process.stdout


def test_oversized_archives_and_workbooks_are_rejected(cli, monkeypatch):
    monkeypatch.setattr(files, "UNPACKED_BYTES_ALLOWANCE", 1_000_000)
    monkeypatch.setattr(workbooks, "MAX_CELLS", 1000)
    content = b"a,x,1\n" * 2_000_000
    Path("bomb.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ratings.csv", content)
    with zipfile.ZipFile("nested.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("bomb.gz")
    for name in ("bomb.gz", "bomb.zip", "nested.zip"):
        cli("load", name, fails="unpacks to more than the limit")
    cli("load", INPUTS / "misreads/stray-cell.xlsx", fails="limit of 1,000 cells")


def test_only_spark_command_requires_pyspark(critics_file):
    code = "import sys; sys.modules['pyspark'] = None; from cfduck.__main__ import program; program()"
    recommend_process, spark_process = (
        subprocess.run(
            [sys.executable, "-c", code, *command, "--db", critics_file], capture_output=True, text=True
        )
        for command in (["recommend", "Toby"], ["spark", "x.parquet", "--master", "local", "-o", "lists"])
    )
    assert "The Night Listener" in recommend_process.stdout
    assert (spark_process.returncode, spark_process.stderr.count("\n")) == (1, 1)
    assert 'pip install ".[spark]"' in spark_process.stderr
