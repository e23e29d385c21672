"""An enrolled person. Apart from the array types, so that listing people needs no NumPy."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Person:
    """`id` is opaque and safe in a topic or a path. Both validity dates count as valid, in the site's time zone."""

    id: str
    name: str
    groups: frozenset[str] = frozenset()
    valid_from: date | None = None
    valid_until: date | None = None
    suspended: bool = False
