"""What a made-up agent does, before any format writes it down."""

import json
import random
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

MODEL = "heron-2"
TASK = "The date parser drops the time zone. Find the cause and mend it."
PROMPT = "# Airline Agent Policy\n\n" + "Work carefully, and check what you change.\n" * 40
_WORDS = ("return", "self", "value", "parse", "zone", "if", "None", '"utc"', "offset", "=", "(text)", "raise")

Json = dict[str, Any]


@dataclass(frozen=True)
class Turn:
    call_id: str
    time: str
    words: str
    command: str
    output: str
    code: int
    prompt_tokens: int

    @property
    def usage(self) -> Json:
        details = {"cached_tokens": self.prompt_tokens // 2}
        return {"prompt_tokens": self.prompt_tokens, "completion_tokens": 80, "prompt_tokens_details": details}

    def message(self, tool: str) -> Json:
        function = {"name": tool, "arguments": json.dumps({"command": self.command})}
        call = {"id": self.call_id, "type": "function", "function": function}
        return {"role": "assistant", "content": self.words, "tool_calls": [call], "function_call": None}

    def response(self, tool: str) -> Json:
        choice = {"index": 0, "finish_reason": "tool_calls", "message": self.message(tool)}
        return {
            "id": f"reply-{self.call_id}",
            "model": MODEL,
            "created": 1_780_000_000,
            "choices": [choice],
            "usage": self.usage,
        }


@dataclass(frozen=True)
class Script:
    id: str
    case: int
    passed: bool
    turns: list[Turn]


def script(case: int, turns: int, output_lines: int) -> Script:
    draw = random.Random(case)

    def turn(place: int) -> Turn:
        lines = (" ".join(draw.choices(_WORDS, k=8)) for _ in range(draw.randint(1, 2 * output_lines)))
        time = datetime(2026, 5, 1, tzinfo=UTC) + timedelta(hours=case, seconds=5 * place)
        return Turn(
            call_id=f"call_{draw.getrandbits(80):020x}",
            time=time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            words="The offset is lost before the value is returned, so I will look at the parser next.",
            command=f"sed -n '{place},{place + 40}p' dates/parser.py",
            output="\n".join(lines),
            code=int(draw.random() < 0.1),
            prompt_tokens=2000 + 400 * place,
        )

    return Script(str(uuid.UUID(int=draw.getrandbits(128))), case, draw.random() < 0.6, list(map(turn, range(turns))))
