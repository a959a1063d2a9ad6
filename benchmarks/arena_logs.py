"""Made-up native logs of the size and shape of Agent Arena's traffic, a day at a time.

A week is 128,244 sessions on 69 models, with about 2.06 million tool calls, 5 million events and 2.1 GB.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

SESSIONS_A_WEEK = 128_244
MODELS = 69
_START = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp())
_VOCABULARY = """
the a of to in for with from return import def class self value result config error test build file path user data
index table column request response client server cache queue worker handler parser schema token session report
export invoice order total count length buffer stream offset update insert delete select filter render layout
module package version branch commit merge passed skipped warning timeout retry string number object array None
"""
_WORDS = _VOCABULARY.split()
_TOOLS = '["bash", "read_file", "write_file", "web_search"]'
_COMMANDS = (
    "cat src/{a}/{b}_{n}.py", "ls -la {a}/{b}", "grep -rn '{a}_{b}' src | head -{n}", "python scripts/{a}.py --{b} {n}",
    "pytest tests/test_{a}.py -k {b} -q", "cd {a} && git diff HEAD~{n} -- {b}", "sed -n '1,{n}p' {a}/{b}.ts",
    "npm run {a} -- --{b}", "find . -name '{a}*.{b}' | wc -l",
)  # fmt: skip
_FAILURES = (
    "cat: {a}/{b}.py: No such file or directory", "bash: syntax error near unexpected token `{a}'",
    "Traceback (most recent call last):\n  File \"{a}.py\", line {n}\nKeyError: '{b}'",
    "curl: (6) Could not resolve host: {a}.example", "ls: unrecognized option '--{b}'",
)  # fmt: skip
_REPLIES = (
    "Perfect, the {a} works now.", "Thanks, that fixed the {a} {b}!", "No, use the {a} instead of the {b}.",
    "That's not what I asked for: keep the {a} and change the {b}.", "Still broken. The {a} {b} is useless.",
    "Now add a {a} to the {b}, and tell me how it is wired up.", "What does the {a} do when the {b} is empty?",
    "Go ahead with the {a}. After that, write a short note on the {b} for the team.",
)  # fmt: skip


def write_day(path: Path, day: int, *, distinct_replies: bool) -> None:
    """Events are in order of time, so sessions interleave."""
    draft = path.with_suffix(".new")
    lines = day_lines(day, SESSIONS_A_WEEK // 7, distinct_replies)
    lines.to_frame().write_csv(draft, include_header=False, quote_style="never")
    draft.replace(path)


def day_lines(day: int, sessions: int, distinct_replies: bool) -> pl.Series:
    rng = np.random.default_rng(day)
    calls = np.minimum(rng.lognormal(1.5, 1.6, sessions).round(), 2600).astype(int)
    tasks = 1 + np.minimum(rng.poisson(1.6 + calls / 60), 40)
    model = rng.integers(MODELS, size=sessions)
    header = pl.DataFrame(
        {"session": np.arange(sessions), "model": model, "start": rng.integers(86_400, size=sessions)}
    )

    task_session = np.repeat(np.arange(sessions), tasks)
    first_task = np.cumsum(tasks) - tasks
    call_session = np.repeat(np.arange(sessions), calls)
    call_task = first_task[call_session] + rng.integers(tasks[call_session])
    quality = np.linspace(-0.08, 0.08, MODELS)[model]
    parts = [
        _headers(rng, header),
        *_turns(rng, task_session, quality[task_session], day if distinct_replies else None),
        *_calls(rng, call_session, call_task, quality[call_session]),
    ]
    ids = pl.Series([f"{a:016x}{b:016x}" for a, b in rng.integers(1 << 63, size=(sessions, 2))])
    events = pl.concat(parts, how="vertical_relaxed").sort("session", "task", "order")
    seq = pl.int_range(pl.len()).over("session")
    events = events.with_columns(
        seq=seq, time=header["start"].gather(events["session"]) + seq * 4 + _START + day * 86_400
    )
    line = pl.concat_str(
        pl.lit('{"type":"'), "type", pl.lit('","session_id":"'), pl.lit(ids.gather(events["session"])),
        pl.lit('","seq":'), "seq", pl.lit(',"ts":"'), pl.from_epoch("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        pl.lit('",'), "body", pl.lit("}"),
    )  # fmt: skip
    return events.select("time", line=line).sort("time", maintain_order=True)["line"]


def _part(kind: str, session: np.ndarray, task: object, order: object, **fields: object) -> pl.DataFrame:
    body = pl.DataFrame(fields).to_struct().struct.json_encode().str.slice(1).str.head(-1)
    return pl.DataFrame({"session": session, "task": task, "order": order, "type": kind, "body": body})


def _fill(rng: np.random.Generator, templates: tuple[str, ...], count: int) -> pl.Series:
    draws = zip(rng.choice(templates, count), rng.choice(_WORDS, (count, 2)), rng.integers(1, 400, count), strict=True)
    return pl.Series([template.format(a=a, b=b, n=n) for template, (a, b), n in draws])


def _prose(rng: np.random.Generator, lengths: np.ndarray) -> pl.Series:
    """Stretches of a long text of words, numbers, quotes and line breaks, with an address or a key now and then."""
    extras = ["\n", "\n   ", "=", '"ok"', "(x)", "{}", "#", *map(str, rng.integers(10**5, size=30))]
    words = rng.choice([*_WORDS, *extras], 3_000_000).astype(object)
    words[rng.integers(len(words), size=150)] = "someone@example.com"
    words[rng.integers(len(words), size=30)] = "API_KEY=" + "0a1b2c3d" * 3
    text = " ".join(words)
    starts = rng.integers(len(text) - lengths.max(), size=len(lengths))
    return pl.Series(
        [text[start : start + length] for start, length in zip(starts.tolist(), lengths.tolist(), strict=True)]
    )


def _headers(rng: np.random.Generator, header: pl.DataFrame) -> pl.DataFrame:
    count = header.height
    return _part(
        "session", header["session"].to_numpy(), -1, 0,
        user_id="user-" + pl.Series(rng.integers(60_000, size=count)).cast(pl.String),
        components=pl.DataFrame({"model": "model-" + header["model"].cast(pl.String).str.zfill(2)}).to_struct(),
        propensities=pl.DataFrame({"model": np.full(count, 1 / MODELS)}).to_struct(),
        context=pl.DataFrame({"topic": rng.choice(["code", "research", "writing"], count)}).to_struct(),
        tools=pl.Series([_TOOLS] * count).str.json_decode(pl.List(pl.String)),
    )  # fmt: skip


def _turns(rng: np.random.Generator, session: np.ndarray, quality: np.ndarray, day: int | None) -> list[pl.DataFrame]:
    count, task = len(session), np.arange(len(session))
    replies = _fill(np.random.default_rng(0), _REPLIES, 4000).gather(rng.integers(4000, size=count))
    if day is not None:
        replies = replies + f" See ticket {day}-" + pl.Series(task).cast(pl.String) + "."
    usage = {"input_tokens": rng.integers(200, 9000, count), "output_tokens": rng.integers(50, 3000, count)}
    pressed = rng.random(count) < 0.25
    approves = np.where(rng.random(count) < 0.7 + quality, "approve", "disapprove")
    return [
        _part("user", session, task, 0, text=replies),
        _part(
            "assistant", session, task, 10**8, text=_prose(rng, rng.integers(80, 700, count)),
            cost_usd=(rng.lognormal(-3, 1, count) * (1 + 5 * quality)).round(5), usage=pl.DataFrame(usage).to_struct(),
        ),
        _part("feedback", session[pressed], task[pressed], 10**8 + 1, value=approves[pressed]),
    ]  # fmt: skip


def _calls(rng: np.random.Generator, session: np.ndarray, task: np.ndarray, quality: np.ndarray) -> list[pl.DataFrame]:
    count = len(session)
    order = 1 + 2 * np.arange(count)
    call_id = "call_" + pl.Series(rng.integers(10**11, size=count)).cast(pl.String)
    shell = rng.random(count) < 0.55
    failed = shell & (rng.random(count) < 0.1 - quality / 2)
    name = np.where(
        shell,
        "bash",
        rng.choice(["read_file", "write_file", "web_search", "make_chart"], count, p=[0.5, 0.3, 0.199, 0.001]),
    )
    subject = _fill(rng, _COMMANDS, count)
    failure = _fill(rng, _FAILURES, 5000).gather(rng.integers(5000, size=count))
    output = failure.zip_with(
        pl.Series(failed), _prose(rng, np.minimum(rng.lognormal(5.42, 1.3, count), 60_000).astype(int) + 1)
    )

    def some(kind: str, rows: np.ndarray, step: int, **fields: pl.Series) -> pl.DataFrame:
        chosen = {key: pl.Series(values).filter(rows) for key, values in {"call_id": call_id, **fields}.items()}
        return _part(kind, session[rows], task[rows], order[rows] + step, **chosen)

    return [
        some("tool_call", shell, 0, name=pl.Series(name), arguments=subject.to_frame("command").to_struct()),
        some("tool_call", ~shell, 0, name=pl.Series(name), arguments=subject.to_frame("target").to_struct()),
        some(
            "tool_result", shell, 1, output=output, exit_code=pl.Series(failed.astype(int)), is_error=pl.Series(failed)
        ),
        some("tool_result", ~shell, 1, output=output),
    ]


if __name__ == "__main__":
    write_day(Path(sys.argv[1]), int(sys.argv[2]), distinct_replies=sys.argv[3] == "distinct")
