"""The examples in the docs, run as written."""

import re
import sys
import tomllib
from pathlib import Path

from tautrace.pipelines.config import Config, load_config
from tautrace.pipelines.inspection.survey import survey
from tests.pipelines.tracing.made_up import rebuilt

DOCS = Path(__file__).resolve().parents[3] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_custom_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name, language in (("tickets.jsonl", "json"), ("helpdesk_reader.py", "python"), ("tautrace.toml", "toml")):
        (tmp_path / name).write_text(examples("custom-readers.md", language)[0])
    found = survey([tmp_path / "tickets.jsonl"], load_config(tmp_path / "tautrace.toml"))
    assert (found.files, found.sessions, found.components[0].arms) == ({"helpdesk": 1}, 2, {"large": 1, "small": 1})
    assert found.rejects.select("line", "reason").rows() == [(3, "the field 'lines' is missing")]


def test_the_mapping_is_valid():
    mapping = Config(**tomllib.loads(examples("mapping.md", "toml")[0])).mapping
    assert (list(mapping.components), mapping.feedback[0].approve_from) == (["prompt", "harness", "tools"], 4)


def test_the_tables(tmp_path):
    counts = []
    for text in examples("tables-as-input.md", "csv"):
        (tmp_path / "table.csv").write_text(text)
        counts.append(dict(rebuilt(tmp_path / "table.csv")["type"].value_counts().rows()))
    assert counts == [{"feedback": 2, "verdict": 1}, {"session": 1, "step": 2}]
