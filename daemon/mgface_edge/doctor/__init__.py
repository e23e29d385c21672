"""Checks a door, and says how to mend it."""
