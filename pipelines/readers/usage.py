"""Token counts and costs as an event's fields, with cached tokens counted once whichever way the log counts them."""

from collections.abc import Iterable
from typing import Any

from ..io.errors import ReadError
from .model_names import plain_model
from .values import amount, dig, first_of, mapping

Tokens = dict[str, Any]  # the token and cost fields that are known
_PROMPT_PARTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens")
_USUAL_TERMS = (None, "", "standard", "not_available", "global")
_SIDE_STEPS = {"advisor_message": "advisor", "compaction": "compaction"}


def split_usage(
    prompt: Any = None,
    output: Any = None,
    read: Any = None,
    write: Any = None,
    *,
    total: Any = None,
    cost: Any = None,
    includes: bool = True,
    write_1h: Any = None,
    reasoning: Any = None,
) -> Tokens:
    """`includes` says that the format counts the cache in `prompt`. The figures themselves can overrule it.

    `reasoning` is added to the output where the figures show that it was left out.
    """
    if prompt is None and output is None and not cost:
        return {}
    prompt, output, read, write = amount(prompt), amount(output), amount(read), amount(write)
    cached = (read or 0) + (write or 0)
    if reasoning and (reasoning := amount(reasoning)):
        rest = (amount(total) or 0) - (prompt or 0) - (output or 0)
        if reasoning > (output or 0) or rest in (reasoning, reasoning + cached):
            output = (output or 0) + reasoning
    if prompt and cached and prompt >= (read or 0):
        rest = None if (total := amount(total)) is None else total - prompt - (output or 0)
        if rest == 0 or (includes and rest != cached):
            # Some versions of LiteLLM count the cache's reads in the prompt, but not its writes.
            prompt -= cached if cached <= prompt else read or 0
    usage = {} if prompt is None else {"input_tokens": prompt}
    if output is not None:
        usage["output_tokens"] = output
    if read is not None:
        usage["cache_read_tokens"] = read
    if write is not None:
        usage["cache_write_tokens"] = write
    if write and write_1h and (write_1h := amount(write_1h)):
        usage["cache_write_1h_tokens"] = min(write_1h, write)
    if cost and (cost := amount(cost)):  # zero means that the logger had no price
        usage["cost_usd"] = cost
    return usage


def unlisted_reasoning(total: Any, prompt: Any, output: Any, read: Any = None, write: Any = None) -> float | None:
    """What a total has beyond the prompt and the output, unless that is the cache. Gemini logs its reasoning so."""
    rest, read, write = (
        (amount(total) or 0) - (amount(prompt) or 0) - (amount(output) or 0),
        amount(read),
        amount(write),
    )
    is_known = amount(prompt) and amount(output) is not None and not write and (read or 0) <= (amount(prompt) or 0)
    return rest if is_known and rest > 0 and rest != read else None


def provider_usage(logged: Any, cost: Any = None) -> Tokens:
    """A provider's `usage` object. OpenAI and Google count the cache in the prompt; Anthropic does not."""
    if type(logged) is not dict:
        return split_usage(cost=cost)
    cost = cost or logged.get("cost")
    if (prompt := amount(first_of(logged, "promptTokenCount", "prompt_token_count"))) is not None:
        fetched = amount(first_of(logged, "toolUsePromptTokenCount", "tool_use_prompt_token_count")) or 0
        answer = amount(first_of(logged, "candidatesTokenCount", "candidates_token_count")) or 0
        thoughts = amount(first_of(logged, "thoughtsTokenCount", "thoughts_token_count")) or 0
        read = first_of(logged, "cachedContentTokenCount", "cached_content_token_count")
        return split_usage(prompt + fetched, answer + thoughts, read, cost=cost)
    details = mapping(logged.get("prompt_tokens_details") or logged.get("input_tokens_details"))
    read = first_of(
        logged, "cache_read_input_tokens", "cache_read_tokens", "cacheReadInputTokens", "prompt_cache_hit_tokens"
    )
    write = first_of(logged, "cache_creation_input_tokens", "cache_write_tokens", "cacheWriteInputTokens")
    counts = (
        first_of(logged, "prompt_tokens", "input_tokens", "inputTokens"),
        first_of(logged, "completion_tokens", "output_tokens", "outputTokens"),
        _either(details.get("cached_tokens"), read),
        _either(first_of(details, "cache_creation_tokens", "cache_write_tokens"), write),
    )
    total = logged.get("total_tokens")
    produced = mapping(logged.get("completion_tokens_details") or logged.get("output_tokens_details"))
    reasoning = produced.get("reasoning_tokens") or logged.get("reasoning_tokens")
    if not reasoning and total and "completion_tokens" in logged:
        reasoning = unlisted_reasoning(total, *counts)
    lifetimes = mapping(logged.get("cache_creation") or details.get("cache_creation_token_details"))
    return split_usage(
        *counts,
        total=total,
        cost=cost,
        includes=bool(details) or "prompt_tokens" in logged,
        write_1h=lifetimes.get("ephemeral_1h_input_tokens"),
        reasoning=reasoning,
    )


def anthropic_terms(logged: dict[str, Any]) -> Tokens:
    """What Anthropic's `usage` says of a request's price beside its four counts, where that is not the usual."""
    terms = {}
    if kept := mapping(logged.get("cache_creation")).get("ephemeral_1h_input_tokens"):
        terms["cache_write_1h_tokens"] = amount(kept)
    if searches := mapping(logged.get("server_tool_use")).get("web_search_requests"):
        terms["web_searches"] = amount(searches)
    for name, key in (("service_tier", "service_tier"), ("speed", "speed"), ("region", "inference_geo")):
        if (value := logged.get(key)) not in _USUAL_TERMS:
            terms[name] = value
    return terms


def side_requests(logged: dict[str, Any], model: str | None) -> list[Tokens]:
    """The fields of an `assistant` event for each advisor or compaction, which Anthropic's counts leave out."""
    requests = []
    for step in logged.get("iterations") or ():
        if purpose := _SIDE_STEPS.get(dig(step, "type")):
            terms = anthropic_terms(logged)
            shared = {name: terms[name] for name in ("service_tier", "region") if name in terms}
            own = {"purpose": purpose, "model": plain_model(step.get("model")) or model}
            requests.append(shared | provider_usage(step) | anthropic_terms(step) | own)
    return requests


def _either(count: Any, other: Any) -> Any:
    """A gateway may leave one of two places for a count at zero."""
    return count if count or other is None else other


def detailed_usage(details: dict[str, Any], cost: Any, provider: Tokens | None = None) -> Tokens:
    """Langfuse's `usageDetails`, in which each token belongs to one key.

    Keys passed through from a tracer break that rule: a dotted one, such as `prompt_details.cache_read`, is a part of
    `input`. So is the cache when `input` equals the whole prompt of `provider`, the tracer's own count.
    """
    if "input" not in details and "output" not in details:
        return provider_usage(details or None, cost)
    prompt, output = amount(details.get("input")), amount(details.get("output"))
    read = write = None
    more_input = more_output = five_minutes = one_hour = 0
    includes = False
    for key, value in details.items():
        if key in ("input", "output", "total") or not (value := amount(value)):
            continue
        if "cache" in key or "ephemeral" in key:
            includes = includes or key.startswith("prompt_details.")
            if "1h" in key:
                one_hour = max(one_hour, value)
            elif "5m" in key:
                five_minutes = max(five_minutes, value)
            elif "creation" in key or "write" in key:
                write = max(write or 0, value)
            else:
                read = max(read or 0, value)
        elif key.startswith("output_") or ("." not in key and ("reasoning" in key or "thought" in key)):
            more_output += value
        elif key.startswith(("input_", "tool_use_prompt")):
            more_input += value
    if by_lifetime := five_minutes + one_hour:  # beside them may stand all the writes, or those of no stated lifetime
        write = write if write and write >= by_lifetime else by_lifetime + (write or 0)
    total = amount(details.get("total"))
    if total is not None and total != (prompt or 0) + (output or 0):
        if provider and prompt == sum(provider.get(key) or 0 for key in _PROMPT_PARTS) != provider.get("input_tokens"):
            includes, cost = True, provider.get("cost_usd")  # Langfuse's own cost has the cache in it twice
        total = None  # Langfuse adds up every key, so a larger total proves nothing
    if total is None:
        prompt = prompt if not more_input else (prompt or 0) + more_input
        if more_output > (output or 0) or (more_output and not (provider and provider.get("output_tokens") == output)):
            output = (output or 0) + more_output
    return split_usage(prompt, output, read, write, total=total, cost=cost, includes=includes, write_1h=one_hour)


def require_counts(logged: Any, *keys: str) -> None:
    """For a format that always logs these. Without one, the others would give too low a cost."""
    if logged and (lacking := [key for key in keys if amount(dig(logged, key)) is None]):
        raise ReadError(f"the token count {lacking[0]!r} is no number, so these tokens are left out")


def has_tokens(usage: Tokens | None) -> bool:
    return usage is not None and any(usage.values())


def sum_usage(usages: Iterable[Tokens]) -> Tokens:
    total: Tokens = {}
    for usage in usages:
        for name, value in usage.items():
            total[name] = total.get(name, 0) + value
    return total
