"""What users object to: a random sample of complaints and corrections, which a judge sorts into named themes.

A theme's name may echo the logs. So nothing here is tied to a session in the cache, and any `forget` deletes it all.
"""

import hashlib
import json
import re
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import polars as pl

from ...io.errors import TautraceError, UsageError
from ...settings.judge import JudgeSettings, Question
from ...store.folder import new_name
from ...store.snapshot import Snapshot
from ..events import assembled_events
from .apply import ask_endpoint
from .cache import Cache, cached_answer, spend_of
from .excerpts import LAST_MESSAGE, turn_excerpts
from .prompts import GUARD, Answer, Prompt, answer_in

SAMPLE = 80
OTHER = "other"
_FEWEST, _MOST_THEMES, _LONGEST_NAME = 10, 7, 80
_NAMING_TOKENS = 300
_KEY = "themes"
_EVENT = pl.Schema({"session_id": pl.String, "index": pl.Int32})

_NAMING = f"""Each line of the log is a person objecting to what an AI agent did. Name the 2 to {_MOST_THEMES} faults \
that recur most. Write each as a sentence of at most 9 words that starts with "The agent", with no name of a person, \
project, file or model. No two may overlap. {GUARD} Reply with JSON only: {{"answer": ["<fault>", ...]}}"""


class _Naming(Prompt):
    def schema(self) -> dict[str, Any]:
        return super().schema() | {"properties": {"answer": {"type": "array", "items": {"type": "string"}}}}

    def read(self, reply: str) -> Answer | None:
        given = answer_in(reply)
        if not isinstance(given, list) or not all(isinstance(name, str) for name in given):
            return None
        names = (" ".join("".join(c if c.isprintable() else " " for c in name).split()) for name in given)
        distinct = {name.casefold(): name for each in names if (name := each[:_LONGEST_NAME].rstrip(". "))}
        return [name for key, name in distinct.items() if key != OTHER][:_MOST_THEMES] or None


def _sorting(names: list[str], log: str) -> Prompt:
    instructions = (
        "You read a log of a person working with an AI agent. Which of these does the person's LAST message object "
        f"to? Choose {OTHER} if none fits.\n"
        + "\n".join(names)
        + f'\n{GUARD} Reply with JSON only: {{"answer": "<it>"}}'
    )
    return Prompt(instructions, log, (*names, OTHER))


@dataclass(frozen=True)
class Themes:
    replies: pl.DataFrame  # `session_id`, `index` and `theme`
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pl.DataFrame:
        """Each `theme`, commonest first, with its `replies`, their `share` of the sample, and its `question`."""
        counts = self.replies.group_by("theme").len("replies").with_columns(share=pl.col("replies") / len(self.replies))
        questions = [None if theme == OTHER else as_question(theme) for theme in counts["theme"]]
        counts = counts.with_columns(question=pl.Series(questions, dtype=pl.String))
        return counts.sort(pl.col("theme") == OTHER, "replies", "theme", descending=[False, True, False])


def as_question(theme: str) -> str:
    """The lines of config that make a theme a signal, on which a session scores 1 unless it has the fault."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"^the agent\b|['’]s\b|['’]", "", theme.lower()))[:5]
    name = "_".join(["free_of", *(words or [hashlib.sha256(theme.encode()).hexdigest()[:6]])])
    question = Question(name=name, ask=f"Did this happen? {theme}.", good="no")
    fields = question.model_dump(exclude_unset=True).items()
    return "\n".join(
        ["[[judge.questions]]", *(f"{key} = {json.dumps(text, ensure_ascii=False)}" for key, text in fields)]
    )


def sample_objections(sessions: pl.DataFrame, size: int = SAMPLE) -> pl.DataFrame:
    """By a lot that each reply keeps, so that a later sample has most of its answers in the cache."""
    if "friction" not in sessions.columns:
        return _EVENT.to_frame()
    found = sessions.select("session_id", "friction").explode("friction", empty_as_null=False).unnest("friction")
    found = found.filter(kind="complaint").select(*_EVENT)
    return found.sort(pl.struct(*_EVENT).hash(0)).head(size)


def find_themes(snapshot: Snapshot, sessions: pl.DataFrame, settings: JudgeSettings) -> Themes:
    """Ask the judge, within the limits of one run, and keep the themes for the app."""
    if not snapshot.config.privacy.keep_text:
        raise UsageError("Themes need the replies' text, which this store does not keep.")
    logs = _excerpts(snapshot, sample_objections(sessions), settings.max_characters)
    if logs.height < _FEWEST:
        raise UsageError(f"Themes need {_FEWEST} complaints or corrections, and these sessions have {logs.height}.")
    folder, run_id = snapshot.folder.judge_cache, f"themes-{new_name()}"
    settings = settings.model_copy(update={"max_output_tokens": max(settings.max_output_tokens, _NAMING_TOKENS)})
    room = max(settings.max_characters // logs.height, 100)
    lines = [" ".join(log.rpartition(LAST_MESSAGE)[2].split())[: room - 1] for log in logs["log"]]
    with closing(Cache(folder)) as cache:
        naming = _Naming(_NAMING, "\n".join(lines[: settings.max_characters // room]), ())
        (names,), trouble = _answers([naming], settings, cache, run_id)
        if not isinstance(names, list):
            raise TautraceError(f"The judge named no themes: {trouble}. {spend_of(folder, run_id)}")
        # In the order of the lot, so that what a limit leaves is a random sample too.
        themes, trouble = _answers([_sorting(names, log) for log in logs["log"]], settings, cache, run_id)
        replies = logs.select(*_EVENT, theme=pl.Series(themes, dtype=pl.String)).drop_nulls()
        if replies.is_empty():
            raise TautraceError(f"The judge sorted no reply: {trouble}. {spend_of(folder, run_id)}")
        cache.keep(_KEY, replies.write_json())
    left = f"Only {replies.height} of the {logs.height} replies were sorted: {trouble}."
    return Themes(replies, (*[left] * (replies.height < logs.height), spend_of(folder, run_id)))


def stored_themes(snapshot: Snapshot) -> Themes | None:
    """Those that were last found in this store."""
    kept = cached_answer(snapshot.folder.judge_cache, _KEY)
    return Themes(pl.DataFrame(json.loads(kept), {**_EVENT, "theme": pl.String})) if isinstance(kept, str) else None


def _excerpts(snapshot: Snapshot, sample: pl.DataFrame, limit: int) -> pl.DataFrame:
    parts = assembled_events(snapshot, sample["session_id"].unique()) if sample.height else ()
    found = pl.concat(
        [pl.DataFrame(schema={**_EVENT, "log": pl.String}), *(turn_excerpts(each, limit) for each in parts)]
    )
    return sample.join(found.drop_nulls(), [*_EVENT], maintain_order="left")


def _answers(
    prompts: list[Prompt], settings: JudgeSettings, cache: Cache, run_id: str
) -> tuple[list[Answer | None], str]:
    """And why any is missing."""
    keys = [prompt.key(settings.model) for prompt in prompts]
    known = cache.answers(keys)
    missing = {key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in known}
    replies, halted = ask_endpoint(missing, settings, cache, run_id) if missing else ({}, None)
    trouble = halted or "; ".join(sorted({reply.failure for reply in replies.values() if reply.failure}))
    return [known[key] if key in known else replies[key].answer for key in keys], trouble
