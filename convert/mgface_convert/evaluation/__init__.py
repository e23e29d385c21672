"""Measures the door on a folder of people."""
