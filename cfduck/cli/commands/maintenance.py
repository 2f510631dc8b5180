"""The commands that maintain a database."""

import json
from pathlib import Path
from typing import Annotated

from cfduck.cli import views
from cfduck.cli.connection import configure_inbox, open_recommender, show_progress
from cfduck.cli.groups import Connection, DatabaseFile, Inbox, Output, User
from cfduck.cli.output import write_result
from cfduck.cli.signature import Argument, Flag
from cfduck.cli.terminal import escape_control_characters, wrap_text
from cfduck.errors import CfduckError
from cfduck.recommender import api
from cfduck.storage.export import check_output, write_atomically


def run_build(
    *,
    show_sql: Annotated[bool, Flag("Print a script that builds it in a stock shell.")] = False,
    connection: Connection,
) -> None:
    """Fit the learned model to the ratings as they are now.

    \b
    Example:
      cfduck build --memory 3GB
    """
    with open_recommender(connection, write=not show_sql) as recommender:
        if show_sql:
            print(recommender.build_script())
            return
        with show_progress(recommender):
            recommender.build()
        write_result(recommender, recommender.lazy.info(), Output(), views.format_info)


def run_copy(*, target: Annotated[Path, Argument("The new file.")], connection: Connection) -> None:
    """Copy the database, with all committed changes, without stopping its readers.

    \b
    Example:
      cfduck copy next.duckdb
    """
    with open_recommender(connection) as recommender:
        recommender.copy(target)
    print(escape_control_characters(f"Copied {connection.db} to {target}."))


def run_publish(
    *,
    source: Annotated[Path, Argument("The database that replaces the live one.")],
    force: Annotated[bool, Flag("Publish even if data in the live file would be lost.")] = False,
    connection: Connection,
) -> None:
    """Replace the live database atomically, without stopping its readers.

    \b
    Example:
      cfduck publish next.duckdb --db cfduck.duckdb
    """
    api.publish(source, connection.db, force=force)
    print(
        escape_control_characters(
            f"Published {source} as {connection.db}. Open readers keep the old one until they reconnect."
        )
    )


def run_backup(
    *, directory: Annotated[Path, Argument("A new directory.")], inbox: Inbox = None, connection: Connection
) -> None:
    """Copy the database and its inbox to a directory, even while they are served.

    \b
    Example:
      cfduck backup backups/monday
    """
    configure_inbox(connection.db, inbox)
    with open_recommender(connection) as recommender:
        recommender.backup(directory)
    print(escape_control_characters(f"Backed {connection.db} up in {directory}."))


def run_restore(
    *,
    directory: Annotated[Path, Argument("A directory that backup made.")],
    force: Annotated[
        bool, Flag("Restore even if entries posted since the backup cannot be recovered.")
    ] = False,
    inbox: Inbox = None,
    database: DatabaseFile,
) -> None:
    """Replace the database with a backup. Events posted since the backup are preserved.

    \b
    Example:
      cfduck restore backups/monday
    """
    configure_inbox(database.db, inbox)
    api.restore(directory, database.db, force=force)
    print(escape_control_characters(f"Restored {database.db} from {directory}."))


def run_about(
    *,
    user: User,
    output: Annotated[Path | None, Flag("Write it to this file.", flags=("--output", "-o"))] = None,
    inbox: Inbox = None,
    connection: Connection,
) -> None:
    """Write all stored data about one user, as JSON.

    \b
    Example:
      cfduck about 42 --output 42.json
    """
    configure_inbox(connection.db, inbox)
    if output:
        check_output(output, connection.db, [])
    with open_recommender(connection) as recommender:
        text = json.dumps(recommender.about(user), indent=2)
    if not output:
        print(text)
        return
    with write_atomically(output) as temporary_path:
        temporary_path.touch(0o600)
        temporary_path.write_text(f"{text}\n", encoding="utf-8")


def run_forget(
    *,
    user: Annotated[str | None, Argument("A user's id.")] = None,
    undo: Annotated[bool, Flag("Let loads store this user's rows again.")] = False,
    sync: Annotated[
        bool, Flag("In place of USER, remove the users who were forgotten on other machines.")
    ] = False,
    lenient: Annotated[bool, Flag("Accept a user who has no rows, so that later ones are rejected.")] = False,
    json_: Annotated[bool, Flag("Print the number of removed rows in each table, as JSON.")] = False,
    inbox: Inbox = None,
    connection: Connection,
) -> None:
    """Remove a user from every table, and from the file's bytes.

    \b
    Example:
      cfduck forget 42
    """
    if sync == (user is not None):
        raise CfduckError("Expected either USER or --sync.", code="missing_argument", parameter="user")
    configure_inbox(connection.db, inbox)
    with open_recommender(connection, write=True) as recommender:
        if user is None:
            recommender._erase_forgotten_users()
            return
        if undo:
            recommender.unforget(user)
            print(escape_control_characters(f"Loads will store the rows of {user} again."))
            return
        removed = recommender.forget(user, may_be_unknown=lenient)
    if json_:
        print(json.dumps(removed))
        return
    counts = ", ".join(f"{rows:,} in {table}" for table, rows in removed.items() if rows)
    print(
        wrap_text(
            escape_control_characters(
                f"Removed the rows of {user} ({counts or 'none'}), and rewrote the file."
            )
        )
    )
    print(
        wrap_text(
            "Loads will leave their rows out, until you run this again with --undo. "
            "The model holds no user ids, but their ratings remain in its counts and weights until you run: "
            "cfduck build. Your own tables, exports and copies are not changed."
        )
    )
