"""The HTTP API: a thin face of the admin actions."""
