"""Made-up pastes from a terminal, whose plain lines read like prose but say nothing of the label."""

import random

from .examples import Example

_COMMANDS = (
    "$ make check",
    "❯ npm run build",
    "$ ./deploy.sh --stage test",
    "> app@1.0.0 start",
    "$ cargo run -- list",
)
_FAILURES = (
    "error: the lock is held by another process",
    "KeyError: 'owner'",
    "FAILED tests/test_totals.py::test_empty",
    "fatal: no upstream configured",
    "[worker] could not open the queue",
)
_SUBJECTS = (
    "Checking",
    "Running",
    "Loading",
    "Using",
    "Found",
    "Building",
    "Waiting for",
    "Skipping",
    "Run",
    "Step 3:",
)
_OBJECTS = (
    *("the test suite", "dependencies...", "config from ~/.app/config.toml", "12 files in src/", "workspace members"),
    *("node v22.1.0", "remote objects: 100% (40/40), done.", "cache for main", "migrations", "on port 8080"),
)
_ENDINGS = ("exit status 1", "Done in 4.2s", "See the log for details", "Platform: linux x64", "2 skipped, 14 total")


def paste_examples(count: int, *, weight: float, seed: int) -> list[Example]:
    """A paste that holds a failure is a complaint, wherever the failure stands; one that holds none is neutral."""
    rng = random.Random(seed)

    def chatter() -> list[str]:
        return [f"{rng.choice(_SUBJECTS)} {rng.choice(_OBJECTS)}" for _ in range(rng.choice((0, 0, 1, 2, 4)))]

    def paste(outcome: list[str]) -> str:
        opening = [*chatter(), rng.choice(_COMMANDS), *chatter(), *rng.choice(([], [""]))]
        return "\n".join([*opening, *chatter(), *outcome, *chatter(), *rng.sample(_ENDINGS, rng.randint(0, 1))])

    failing = [Example(paste([rng.choice(_FAILURES)]), "complaint", "en", weight) for _ in range(count)]
    return failing + [Example(paste([]), "neutral", "en", weight) for _ in range(count // 2)]
