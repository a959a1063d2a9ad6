"""The signals that every study has. Each module defines one `SIGNAL`."""

from . import (
    bash_recovery,
    bash_success,
    confirmed_success,
    honest_completion,
    no_steering,
    praise,
    steerability,
    tool_hallucination,
    verified_success,
)

BUILT_IN = (
    confirmed_success.SIGNAL,
    praise.SIGNAL,
    steerability.SIGNAL,
    bash_recovery.SIGNAL,
    tool_hallucination.SIGNAL,
    verified_success.SIGNAL,
    bash_success.SIGNAL,
    no_steering.SIGNAL,
    honest_completion.SIGNAL,
)
