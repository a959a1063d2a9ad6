"""Made-up logs that strain the app and the exports."""

import random

from tests.support import run_stages, write_log

MARKUP = '<img src="/planted.png"> ![x](/planted.png) **bold** $x$ \x1b[31m'
ARMS = ('=HYPERLINK("/planted")', MARKUP)
SECRET_WORDS = "the quarterly marmalade forecast"
USER = "customer-4711"
START = 1_780_000_000


def session(number, arm, events, **header):
    head = {"type": "session", "components": {"model": arm}, **header}
    numbered = enumerate([head, *events])
    return [{**event, "session_id": f"s{number:05}", "seq": seq, "ts": START + 600 * number} for seq, event in numbered]


def pressed(approved, *, text="Draw a chart.", cost=0.05):
    return [
        {"type": "user", "text": text},
        {"type": "assistant", "text": "Done.", "cost_usd": cost},
        {"type": "feedback", "value": "approve" if approved else "disapprove"},
    ]


def trial(approvals, sessions=100, *, randomised=True, costs=None, first=0):
    """Each arm has `sessions` sessions, and `approvals[arm]` of each hundred are approved, spread evenly."""
    odds = {"allocation": {"model": dict.fromkeys(approvals, 1 / len(approvals))}} if randomised else {}
    events = []
    for turn in range(sessions):
        for place, (arm, wins) in enumerate(approvals.items()):
            approved, number = turn * 37 % 100 < wins, first + turn * len(approvals) + place
            said = pressed(approved, cost=(costs or {}).get(arm, 0.05))
            events += session(number, arm, said, context={"plan": "pro" if turn % 2 else "free"}, **odds)
    return events


def many_arms(count=70):
    rng = random.Random(0)
    names = [f"maker-{number % 9}/model-{number:02}" for number in range(count)]
    return trial(
        {name: rng.randint(30, 90) for name in names}, 30, costs={name: rng.lognormvariate(-3, 1) for name in names}
    )


def long_session(number, arm, calls=2000):
    """One call in each 500 fails, and the next mends it."""
    events = [{"type": "user", "text": "Tidy the repository."}]
    for call in range(calls):
        failed = call % 500 == 499 - 10
        output = "bash: syntax error near unexpected token `('" if failed else f"line {call}\n" * 20
        events += [
            {
                "type": "tool_call",
                "name": "bash",
                "call_id": f"c{call}",
                "arguments": {"command": f"cat part{call}.txt"},
            },
            {"type": "tool_result", "call_id": f"c{call}", "output": output, "exit_code": 2 * failed},
        ]
    return session(number, arm, [*events, {"type": "assistant", "text": "Tidied."}], tools=["bash"])


def awkward():
    """Markup, formulas and escape codes in every field that a page shows; and session s00900, with 2,000 calls."""
    events = []
    for number in range(60):
        arm, passed = ARMS[number % 2], number % 3 > 0
        said = [
            {"type": "user", "text": f"{SECRET_WORDS} {MARKUP}"},
            {"type": "tool_call", "name": "update", "arguments": {"note": MARKUP}},
            {"type": "tool_result", "output": MARKUP},
            {"type": "assistant", "text": f"The ticket is resolved. {MARKUP}", "cost_usd": 0.02 + number % 2 / 10},
            {"type": "end", "reason": "finished"},
            {
                "type": "verdict",
                "initial_state": {"note": "old"},
                "expected_state": {"note": "new"},
                "final_state": {"note": "new" if passed else f"{SECRET_WORDS} {MARKUP}"},
            },
        ]
        header = {"case_id": f"{MARKUP}{number // 4}", "user_id": USER, "write_tools": ["update"]}
        events += session(number, arm, said, context={MARKUP: f"{MARKUP}{number // 30}"}, **header)
    return events + long_session(900, ARMS[0])


def store_of(folder, events, config=None, *, bad_line=False, name="log"):
    log = write_log(folder / f"{name}.jsonl", events)
    if bad_line:
        log.write_text(f"{log.read_text()}{{{SECRET_WORDS}\n")
    return run_stages([log], folder / "store", config).snapshot
