"""Locks, the relay, the panel output, contacts and buttons."""
