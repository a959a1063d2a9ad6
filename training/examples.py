"""The labelled messages that the classifier learns from."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

_WRITTEN = Path(__file__).parent / "examples"
_CLASSES = {"positive": "praise", "negative": "complaint", "neutral": "neutral"}


class Example(NamedTuple):
    text: str
    label: str
    language: str
    weight: float = 1.0


def written_examples() -> list[Example]:
    """The model-written, model-labelled examples, in a file for each language."""
    return [example for file in sorted(_WRITTEN.glob("*.txt")) for example in read_examples(file)]


def read_examples(file: Path) -> list[Example]:
    r"""A message a line, under `# label` headings; `\n` is a line break."""
    examples, label = [], ""
    for line in file.read_text(encoding="utf-8").splitlines():
        if line.startswith("# "):
            label = line[2:]
        else:
            examples.append(Example(line.replace("\\n", "\n"), label, file.stem))
    return examples


def public_examples(file: Path, weight: float) -> list[Example]:
    """A public set of sentiment, with positive read as praise and negative as complaint."""
    rows = [json.loads(line) for line in file.read_bytes().splitlines()]
    return [Example(row["text"], _CLASSES[row["label"]], "en", weight) for row in rows if row["label"] in _CLASSES]


def set_aside(text: str) -> bool:
    """Whether a row of HWU64 is in the half that is kept from training, to measure false alarms."""
    return hashlib.sha256(text.strip().lower().encode()).digest()[0] % 2 == 1
