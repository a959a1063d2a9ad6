"""Signals that a team defines in its config."""
