"""The worker: its loop, and what it writes when an attempt has ended."""
