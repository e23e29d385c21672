"""Checks a door, and says how to fix it."""
