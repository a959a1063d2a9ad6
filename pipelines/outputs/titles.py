"""What people read in place of a signal's name. Programs and machine formats keep the name."""

import re

from ...models.answers import NET
from ..store.snapshot import Snapshot

# Any other single word may be plain English. In backticks, a path or an address, a name stays as it is.
_NAME = re.compile(r"(?<![\w`/=-])(?:[a-z]+(?:_[a-z]+)+|praise|steerability|uninterrupted)(?![\w`/=-])")


def title(snapshot: Snapshot, signal: str) -> str:
    if signal == NET:
        return "Net Improvement"
    return next((spec.title for spec in snapshot.manifest.signals if spec.name == signal), signal)


def with_titles(snapshot: Snapshot, text: str) -> str:
    return _NAME.sub(lambda found: title(snapshot, found[0]), text)
