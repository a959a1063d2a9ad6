"""Token counts, with cached tokens counted once whichever way the log counts them."""

from typing import Any

from ..messages import first_of
from ..model_names import model_arm
from .span import Usage

_PROMPT_PARTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens")


def number(value: Any) -> Any:
    """A number that is zero or more, or None."""
    if value is None:
        return None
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
    if type(answered) is str and answered.startswith("projects/"):  # a resource name on Vertex AI
        answered = answered.rpartition("/models/")[2]
    return model_arm(answered, effort if type(effort) is str and effort.isalpha() and effort != "None" else None)


def effort_of(parameters: Any) -> Any:
    if type(parameters) is not dict:
        return None
    reasoning = parameters.get("reasoning")
    return reasoning.get("effort") if type(reasoning) is dict else parameters.get("reasoning_effort")


def detailed_usage(details: dict[str, Any], cost: Any, provider: Usage | None = None) -> Usage | None:
    """Langfuse's `usageDetails`, in which each token belongs to one key.

    Keys passed through from a tracer break that rule: a dotted one, such as `prompt_details.cache_read`, is a part of
    `input`. So is the cache when `input` equals the whole prompt of `provider`, the tracer's own count.
    """
    if "input" not in details and "output" not in details:
        return provider_usage(details or None, cost)
    prompt, output = number(details.get("input")), number(details.get("output"))
    read = write = None
    more_input = more_output = 0
    includes = False
    for key, value in details.items():
        if key in ("input", "output", "total") or not (value := number(value)):
            continue
        if "cache" in key:
            includes = includes or key.startswith("prompt_details.")
            if "creation" in key or "write" in key:
                # Writes may be given in all and again by how long they are kept.
                write = (
                    (write or 0) + value if key.endswith(("5m", "1h")) and write != value else max(write or 0, value)
                )
            else:
                read = max(read or 0, value)
        elif key.startswith("output_"):
            more_output += value
        elif key.startswith("input_"):
            more_input += value
    total = number(details.get("total"))
    if total is not None and total != (prompt or 0) + (output or 0):
        if provider and prompt == sum(provider.get(key) or 0 for key in _PROMPT_PARTS) != provider["input_tokens"]:
            includes = True
        total = None  # Langfuse adds up every key, so a larger total proves nothing
    if total is None:
        prompt = prompt if not more_input else (prompt or 0) + more_input
        if more_output and not (provider and provider["output_tokens"] == output):
            output = (output or 0) + more_output
    return split_usage(prompt, output, read, write, total, cost, includes=includes)
