"""Every public log folder of a harness format, through a whole run, against the counts in its SOURCE.md."""

import polars as pl
import pytest

from tests.support import table_of

# `prompt` is input with cached tokens included; where the source gives them apart, they are summed here.
FACTS = {
    "atif/milo-bench": {
        "sessions": 108,
        "cases": 12,
        "passed": 57,
        "tool_calls": 8838,
        "prompt": 513_458_093,
        "cache_read_tokens": 474_167_132,
        "output_tokens": 3_096_505,
        "cost_usd": 402.7109,
    },
    "atif/raiden": {
        "sessions": 40,
        "cases": 20,
        "passed": 7,
        "tool_calls": 1248,
        "prompt": 45_398_543,
        "output_tokens": 1_189_792,
        "cost_usd": 88.5246,
    },
    # Two trials also hold their harness's own log, which adds nothing.
    "atif/runme-skill-evals": {
        "sessions": 12,
        "cases": 1,
        "passed": 1,
        "tool_calls": 391,
        "prompt": 12_648_641,
        "output_tokens": 141_449,
    },
    # The source counts 8 files apart. They are 4 runs: totals 7,802 twice, 2,417 and 982; 4 of its calls are copies.
    "atif/harbor-golden": {"sessions": 4, "tool_calls": 17 - 4, "prompt": 19_003},
    "claude-code/claude-code-log": {
        "sessions": 7,
        "user_turns": 22 + 2,  # the source leaves out words typed with a refusal
        "tool_calls": 444,
        "input_tokens": 15_333,
        "cache_write_tokens": 1_056_912,
        "cache_read_tokens": 16_170_681,
        "output_tokens": 104_879,
    },
    # Five prompts were blocked by a hook and sent again; the source counts them twice.
    "claude-code/entire-cli": {
        "sessions": 10,
        "user_turns": 100 - 5 + 7 + 4 + 2,  # and words typed with a refusal, with an approval, or in mid-turn
        "tool_calls": 437,
        "input_tokens": 5936,
        "cache_read_tokens": 32_468_828,
        "output_tokens": 19_639,
    },
    "claude-code/entire-git-sync": {"sessions": 2, "user_turns": 11, "tool_calls": 46, "output_tokens": 30_209},
    "codex/entire-git-sync": {
        "sessions": 4,
        "user_turns": 23 + 9,  # and those that a fork replays from a parent whose file is absent
        "tool_calls": 392,
        "prompt": 27_020_218,
        "cache_read_tokens": 24_237_184,
        "output_tokens": 84_743,
    },
    # Four of the source's turns are the canned prompt of /review.
    "codex/entire-sem": {
        "sessions": 1,
        "user_turns": 9 - 4,
        "tool_calls": 25,
        "prompt": 1_771_146,
        "output_tokens": 17_208,
    },
    "codex/vibe-coding-tracker": {"sessions": 1, "user_turns": 1, "tool_calls": 19, "prompt": 270_530},
    "tau-bench/grok-airline": {"sessions": 600, "cases": 50, "passed": 289, "tool_calls": 3965},
    "tau-bench/grok-airline-react": {"sessions": 50, "passed": 26, "tool_calls": 278},
    "tau-bench/sierra-gpt-4o-airline": {"sessions": 200, "cases": 50, "passed": 84, "tool_calls": 1164},
    "tau2-bench/airline-50-four-systems": {
        "sessions": 200,
        "cases": 50,
        "passed": 125,
        "tool_calls": 1664,
        "prompt": 9_713_146,
        "output_tokens": 321_052,
        "cost_usd": 39.3282,
    },
    "tau2-bench/grok-four-trials": {"sessions": 8, "passed": 3, "tool_calls": 49, "cost_usd": 0.1525},
    # One file's cost is only on its messages, which the source's note sums to 0.0065.
    "tau2-bench/it-access-four-trials": {"sessions": 16, "passed": 16, "tool_calls": 49, "cost_usd": 0.0066 + 0.0065},
    "tau2-bench/sierra-gym-branch": {
        "sessions": 130,
        "cases": 90,
        "passed": 50,
        "tool_calls": 846,
        "prompt": 11_908_696,
    },
    "inspect/inspect-agents": {"sessions": 1, "tool_calls": 3, "prompt": 3047, "output_tokens": 1003},
    "inspect/inspect-ai-tests": {
        "sessions": 8,
        "passed": 4,
        "tool_calls": 9,
        "prompt": 15_487,
        "cache_read_tokens": 9088,
    },
    "inspect/inspect-scout": {"sessions": 101, "passed": 64, "tool_calls": 0, "prompt": 6642, "output_tokens": 133},
    "inspect/vitals-arithmetic": {"sessions": 2, "passed": 2, "tool_calls": 2, "prompt": 1874},
    "mini-swe-agent/swebench-gemini-3-pro": {
        "sessions": 12,
        "passed": 6,
        "tool_calls": 250,
        "prompt": 1_900_989,
        "cache_read_tokens": 1_329_611,
        "output_tokens": 53_805,
        "cost_usd": 2.0543,
    },
    "swe-agent/swe-agent-samples": {"sessions": 4, "tool_calls": 35, "prompt": 182_614, "cost_usd": 1.8251},
    # The source's tokens are those of the three evaluation runs, the only ones with a case.
    "openhands/openhands-examples": {"sessions": 5, "user_turns": 5, "tool_calls": 111, "case_prompt": 1_913_342},
}


@pytest.mark.parametrize("folder", FACTS)
def test_counts_match_the_source(corpus_snapshot, folder):
    prompt = pl.sum_horizontal("input_tokens", "cache_read_tokens", "cache_write_tokens")
    found = table_of(corpus_snapshot(folder), "sessions").select(
        pl.col("passed", "user_turns", "tool_calls", "cost_usd", "^.*_tokens$").sum(),
        sessions=pl.len(),
        cases=pl.col("case_id").n_unique(),
        prompt=prompt.sum(),
        case_prompt=prompt.filter(pl.col("case_id").is_not_null()).sum(),
    )
    assert found.select(*FACTS[folder]).row(0, named=True) == pytest.approx(FACTS[folder], abs=2e-4)
