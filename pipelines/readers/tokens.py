"""Putting a harness's token counts on an event, with cached tokens apart."""

from typing import Any, TypeVar

from .emit import EMPTY, known, number
from .events import Spending

_Spending = TypeVar("_Spending", bound=Spending)
_FIELDS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "cost_usd")


def with_tokens(event: _Spending, prompt: Any, cached: Any, written: Any, output: Any, cost: Any = None) -> _Spending:
    """From a log whose prompt count includes the cache. A count too small to include it never did."""
    if type(prompt) is not int or type(cached) is not int or written:
        prompt, cached, written = number(prompt), number(cached), number(written)
    if prompt and cached and cached <= prompt:
        prompt -= cached
    if prompt and written and written <= prompt:
        prompt -= written
    event.input_tokens = prompt
    event.cache_read_tokens = cached
    event.cache_write_tokens = written
    event.output_tokens = output
    if cost:  # harnesses write 0 for a model that they cannot price
        event.cost_usd = number(cost) or None
    return event


def with_chat_usage(event: _Spending, usage: Any, cost: Any = None) -> _Spending:
    """From the `usage` of an OpenAI-style reply, in its chat or its responses form."""
    if type(usage) is not dict:
        usage = EMPTY
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    if type(details) is not dict:
        details = EMPTY
    return with_tokens(
        event,
        usage["prompt_tokens"] if "prompt_tokens" in usage else usage.get("input_tokens"),
        details["cached_tokens"] if "cached_tokens" in details else usage.get("cache_read_input_tokens"),
        usage.get("cache_creation_input_tokens", details.get("cache_write_tokens")),
        usage["completion_tokens"] if "completion_tokens" in usage else usage.get("output_tokens"),
        cost or usage.get("cost"),
    )


def known_tokens(event: Spending) -> dict[str, Any]:
    return known(**{name: getattr(event, name) for name in _FIELDS})
