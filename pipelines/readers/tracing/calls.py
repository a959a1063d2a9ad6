"""Logs with one record for each model call."""

from collections import Counter
from operator import attrgetter

from ..sink import Sink
from .chains import CallChains
from .span import Span
from .traces import write_spans


def write_calls(calls: list[Span], sink: Sink) -> None:
    """Calls must have their history and reply. Those with no session are joined by their histories."""
    calls.sort(key=attrgetter("start"))
    unique = {(call.span_id, call.start): call for call in calls}.values()
    sizes = Counter(call.trace_id for call in unique)
    chains = CallChains(sink)
    for call in unique:
        if call.session is None and sizes[call.trace_id] == 1:
            owner = (call.attributes or {}).get("user_id")
            call.session = chains.session_of(call.trace_id, owner, call.history or [], call.reply or [])
    write_spans(unique, sink)
