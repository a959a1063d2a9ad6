"""Made-up logs for tests."""

import json

from tautrace.pipelines.readers.sink import Sink
from tautrace.pipelines.stages.assemble import assemble
from tautrace.signals.annotate import annotate
from tautrace.signals.settings import SignalSettings


def assembled(events, settings=None):
    """Native events, as dicts, read, annotated and put in order, with their text."""
    sink = Sink()
    sink.start_file(0, "native")
    for line, event in enumerate(events, 1):
        sink.native(event, line)
    table, rejects = sink.buffer.tables()
    assert rejects.is_empty(), rejects.rows()
    return assemble(annotate(table, settings or SignalSettings()))


def write_log(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path
