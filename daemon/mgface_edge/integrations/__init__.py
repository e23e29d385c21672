"""Subscribers to the access controller's events, one a file."""
