"""Shell calls: what a command is, what its output says, and whose fault a failure was."""
