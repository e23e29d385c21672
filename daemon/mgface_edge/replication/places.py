"""The files that a site adds to a home. Every command imports this, so it loads nothing heavy."""

import os
from pathlib import Path

REGISTRY_FILE = "doors.json"
"""A home that holds it is the owner of a site."""
HEARD_FILE = "doors-heard.json"
REGISTRY_LOCK, OWNER_LOCK, STAND_IN_LOCK = "doors.lock", "owner.lock", "stand-in.lock"


def is_owner(home: Path) -> bool:
    return os.path.lexists(home / REGISTRY_FILE)
