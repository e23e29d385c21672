"""Offline face recognition for a door."""
