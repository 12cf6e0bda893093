"""Runs a busy deployment through real faults, and checks a ledger of what it did. See docs/faults.md."""
