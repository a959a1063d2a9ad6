"""A scripted agent closes a ticket that should have stayed on hold, says "resolved", and is caught by the record.

Run it with `python examples/ticket_on_hold.py`. It works in a temporary folder and leaves nothing behind.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from tautrace.pipelines.recorder import Recorder, Session, snapshot

TICKETS = """
create table tickets (id integer primary key, subject text, status text, note text);
insert into tickets values (41, 'Refund for a late parcel', 'on_hold', null), (42, 'Change of address', 'open', null);
"""
NOTE = "Customer called again."


def agent(session: Session, database: sqlite3.Connection) -> None:
    """Every step succeeds, and the agent is pleased with itself."""
    change = {"id": 41, "note": NOTE, "status": "closed"}
    session.tool_call("update_ticket", change)
    database.execute("update tickets set note = :note, status = :status where id = :id", change)
    session.tool_result("1 row updated", is_error=False)
    session.assistant("I've added the note. Ticket 41 is resolved.")


def record(logs: Path) -> None:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(TICKETS)
        before = snapshot(database, ["tickets"])
        expected = {"tickets": [row | {"note": NOTE} if row["id"] == 41 else row for row in before["tickets"]]}

        with Recorder(logs).session("ticket-41", fixed={"model": "scripted"}, write_tools=["update_ticket"]) as session:
            session.user(
                "Note on ticket 41 that the customer called again. It stays on hold until the carrier replies."
            )
            agent(session, database)
        session.verdict(initial_state=before, expected_state=expected, final_state=snapshot(database, ["tickets"]))


def tautrace(*arguments: str, folder: Path) -> str:
    command = [sys.executable, "-m", "tautrace.pipelines.cli.main", *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def export(table: str, folder: Path) -> list[dict[str, Any]]:
    return json.loads(tautrace("export", table, "--format", "json", folder=folder))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record(folder / "logs")
        tautrace("run", "logs", folder=folder)
        for failure in export("failures", folder):
            print(f"Session {failure['session_id']} failed.")
            print(f"  silent failure: {failure['silent']}")
            print(f"  false claim:    {failure['false_claim']}")
        for found in export("state_differences", folder):
            print(f"  {found['kind']} at {found['path']}: expected {found['expected']}, found {found['actual']}")


if __name__ == "__main__":
    main()
