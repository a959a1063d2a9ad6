"""What the tracing formats share: they log model calls, from which the conversation has to be rebuilt."""
