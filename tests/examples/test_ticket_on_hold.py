import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/ticket_on_hold.py"


def test_the_closed_ticket_is_caught():
    shown = subprocess.run([sys.executable, EXAMPLE], check=True, capture_output=True, text=True).stdout
    assert shown.splitlines() == [
        "Session ticket-41 failed.",
        "  silent failure: True",
        "  false claim:    True",
        '  extra_effect at tickets[id=41].status: expected "on_hold", found "closed"',
    ]
