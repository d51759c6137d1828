"""Corrections that hold: the ledger of lessons, the rules they become, and their checks."""
