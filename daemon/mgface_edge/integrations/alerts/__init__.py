"""Tells people and other systems when something is wrong with a door, and when it has cleared."""
