"""Wires the parts into the daemon. Nothing else knows them all."""
