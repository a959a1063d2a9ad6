"""Token counts, with cached tokens counted once whichever way the log counts them."""

from typing import Any

from ..messages import first_of
from .span import Usage

_NO_EFFORT = (None, "", "none", "default")


def number(value: Any) -> Any:
    """A number that is zero or more, or None."""
    if type(value) is not int:
        try:
            value = float(value)
        except (TypeError, ValueError):
            return None
    return value if 0 <= value < 1e15 else None


def split_usage(
    prompt: Any, output: Any, read: Any, write: Any, total: Any, cost: Any, *, includes: bool
) -> Usage | None:
    """`includes` is what the format promises of `prompt` and the cache; the figures themselves can overrule it."""
    if prompt is None and output is None and not cost:
        return None
    usage = {"input_tokens": number(prompt), "output_tokens": number(output)}
    if read is not None or write is not None:
        read, write, prompt = number(read), number(write), usage["input_tokens"]
        usage["cache_read_tokens"], usage["cache_write_tokens"] = read, write
        cached = (read or 0) + (write or 0)
        if cached and prompt is not None and prompt >= cached:
            rest = None if (total := number(total)) is None else total - prompt - (usage["output_tokens"] or 0)
            if rest == 0 or (includes and rest != cached):
                usage["input_tokens"] = prompt - cached
    if cost and (cost := number(cost)):  # zero means that the logger had no price
        usage["cost_usd"] = cost
    return usage


def provider_usage(logged: Any, cost: Any = None) -> Usage | None:
    """The `usage` object of a provider's response."""
    if type(logged) is not dict:
        return split_usage(None, None, None, None, None, cost, includes=True)
    cost = cost or logged.get("cost")
    if (prompt := first_of(logged, "promptTokenCount", "prompt_token_count")) is not None:
        answer = number(first_of(logged, "candidatesTokenCount", "candidates_token_count")) or 0
        thoughts = number(first_of(logged, "thoughtsTokenCount", "thoughts_token_count")) or 0
        read = first_of(logged, "cachedContentTokenCount", "cached_content_token_count")
        return split_usage(prompt, answer + thoughts, read, None, None, cost, includes=True)
    details = logged.get("prompt_tokens_details") or logged.get("input_tokens_details") or {}
    read = details.get("cached_tokens") or first_of(
        logged, "cache_read_input_tokens", "cache_read_tokens", "cacheReadInputTokens", "prompt_cache_hit_tokens"
    )
    write = details.get("cache_creation_tokens") or first_of(
        logged, "cache_creation_input_tokens", "cache_write_tokens", "cacheWriteInputTokens"
    )
    return split_usage(
        first_of(logged, "prompt_tokens", "input_tokens", "inputTokens"),
        first_of(logged, "completion_tokens", "output_tokens", "outputTokens"),
        read,
        write,
        logged.get("total_tokens"),
        cost,
        includes=bool(details) or "prompt_tokens" in logged,
    )


def has_tokens(usage: Usage | None) -> bool:
    return usage is not None and any(usage.values())


def model_name(requested: Any, answered: Any, effort: Any = None) -> str | None:
    """The model asked for, unless the answer came from another, as happens behind a deployment's name."""
    if type(answered) is not str or not answered:
        answered = requested
    elif type(requested) is str and requested and answered.startswith(requested + "-20"):
        answered = requested  # the same model with its date
    if type(answered) is not str or not answered:
        return None
    return (
        f"{answered} ({effort})" if type(effort) is str and effort not in _NO_EFFORT and effort.isalpha() else answered
    )


def effort_of(parameters: Any) -> Any:
    if type(parameters) is not dict:
        return None
    reasoning = parameters.get("reasoning")
    return reasoning.get("effort") if type(reasoning) is dict else parameters.get("reasoning_effort")
