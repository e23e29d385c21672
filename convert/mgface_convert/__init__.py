"""Builds, trains and measures the model bundle. The daemon imports none of this."""
