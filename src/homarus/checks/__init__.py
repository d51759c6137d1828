"""Checks: data that says whether an action breaks a rule, and the engine that applies it."""
