"""`forget` removes the copies that killed backups and restores left."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cfduck
from cfduck.storage.work_directories import create_work_directory

KILLED_SCRIPT = """
import os, signal, sys
import cfduck
from cfduck.storage import swap
copy_database = swap.copy_database
def copy_and_kill(*arguments):
    copy_database(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)
swap.copy_database = copy_and_kill
"""


def test_forget_removes_abandoned_copies_only(critics_file, tmp_path_factory, cli):
    path, backups = Path(shutil.copy(critics_file, "cfduck.duckdb")), tmp_path_factory.mktemp("backups")
    cli("backup", backups / "monday")
    for statement in (
        "cfduck.connect(read_only=True).backup(sys.argv[1] + '/tuesday')",
        "cfduck.restore(sys.argv[1] + '/monday')",
    ):
        process = subprocess.run([sys.executable, "-c", KILLED_SCRIPT + statement, backups])
        assert process.returncode == -signal.SIGKILL
    assert list(backups.glob(".cfduck-*/**/*.duckdb")) and list(Path().glob(".cfduck-*/**/*.duckdb"))
    (released_directory := Path(".cfduck-k3_x9q0a")).mkdir()
    shutil.copy(critics_file, released_directory / "backup.duckdb")

    with create_work_directory(path, backups) as active_directory:
        with cfduck.connect(path) as db:
            db.forget("Lisa Rose")
        assert set(backups.iterdir()) == {backups / "monday", active_directory}
    assert list(Path().glob(".cfduck-*")) == []
