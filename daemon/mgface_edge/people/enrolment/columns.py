"""What each column of a roster means, and which of the unused ones could end someone's access."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import write_private
from mgface_edge.people.enrolment.details import NO_VALUE
from mgface_edge.people.person import printable, search_key, text_key

MAPPING_FILE = "roster-mapping.json"
IGNORE = "ignore"
# Each field's headings, without case, spaces or punctuation. An earlier pattern outranks a later one.
_HEADINGS = {
    "id": (
        "(staff|employee|personnel|person)(id|no|number)",
        "id",
        "(emp|employee|worker|payroll)(id|no|nr|num|number)",
    ),
    "name": ("(full|staff|employee|person|display)name", "name", "employee|worker"),
    "first name": ("(legal)?(first|given|fore)names?",),
    "last name": ("(legal)?(last|family|sur)name|sn",),
    "photo": ("(photo|picture|image)s?(file|filename|path)?|file|filename",),
    "groups": ("(access)?groups?",),
    "department": ("(department|dept)(name)?",),
    "valid from": ("validfrom(date)?|from|start(date)?", "(employee)?(hire|joining)date|dateof(hire|joining)"),
    "valid until": (
        "valid(until|to|till|through)(date)?|until|end(date)?|expir(es|y|ation)(date|on)?|leavingdate",
        "(termination|exit|separation|resignation|accountexpiration)date|dateof(leaving|termination)"
        "|(contract|employment)end(date)?|last(working)?day|employeeleavedatetime",
    ),
    "status": ("(employment|employee|worker|account|user)?status|(account|is)?(enabled|active)",),
    "suspended": ("(account|is)?(suspended|terminated|blocked)|accountdisabled|block(credential|signin)",),
    "badge": ("badges?(id|no|numbers?)?", "(access|key)?(card|fob)s?(id|no|numbers?)?"),
    "facility code": ("(facility|site)code",),
    "pin": ("(door|keypad)?pin",),
    "consent date": ("consent(date|ed|edon|given|givenon)?|dateofconsent",),
    "consent reference": ("consent(reference|ref|form)|reference",),
}
FIELDS = tuple(_HEADINGS)
LIMITS = ("valid until", "status", "suspended")
"""Several columns may give one of these, and the strictest counts."""

_YES, _NO = {"true", "yes", "y", "1", "x"}, {"false", "no", "n", "0"}
_ACTIVE = {"active", "enabled", "current", "employed", "a"}
_ENDED = {"inactive", "disabled", "suspended", "terminated", "left", "leaver", "resigned", "retired", "dismissed"}
_ENDED |= {"archived", "deleted", "deactivated", "deceased", "former", "blocked", "separated", "expired", "offboarded"}
_RISKY_HEADING = re.compile(
    r"terminat|leav(e|ing)|expir|statu[st]|activ|enabl|disabl|suspen|lock|separat|resign|retire|offboard|revok"
    r"|archiv|delet|account control|\b(end|ends|ended|left|exit|until|valid|last day|allowed)\b"
)
_HARMLESS_HEADING = re.compile(r"birth|\bdob\b|password|sync|2sv|marital|address")
_ROUTINE_HEADING = re.compile(r"creat|modif|updat|chang|log ?(in|on)|sign ?in|hire|start|join")
"""Its dates, or its yes and no, say nothing of leaving."""
_INACTIVE = re.compile(r"\b(in|de|des|dis)a[ckt]?ti[vfe]")
"""In most languages of western Europe."""
_DATE = re.compile(r"\d{1,4}[./ -]\w{1,9}[./ -]\d{2,4}([ T].*)?|[A-Za-z]{3,9}\.? \d\d?, \d{4}.*")
_DATE_AS_NUMBER = re.compile(r"4[3-9]\d{3}([.,]\d+)?|20[1-4]\d[01]\d[0-3]\d")
"""A spreadsheet's count of days, from 2017 to 2036; or 20270201."""


@dataclass(frozen=True)
class ColumnMapping:
    """What an admin has said about a site's rosters. It is saved, so that next month's file needs nothing."""

    columns: dict[str, str] = field(default_factory=dict)
    """From a heading to one of FIELDS, or IGNORE."""
    statuses: dict[str, str] = field(default_factory=dict)
    """From a status to "active" or "suspended"."""
    encoding: str | None = None
    """Of a CSV file that is not UTF-8."""
    date_order: str | None = None
    departments: tuple[str, ...] = ()
    """The groups that came from a department column, which it may therefore take away."""

    def __post_init__(self) -> None:
        for given, allowed in (
            (self.columns.values(), (*FIELDS, IGNORE)),
            (self.statuses.values(), ("active", "suspended")),
            (filter(None, [self.date_order]), ("day-first", "month-first")),
        ):
            if wrong := set(given) - set(allowed):
                raise UsageError(f"Nothing can be mapped to {wrong.pop()!r:.60}", f"Choose from {', '.join(allowed)}.")
        try:
            "a".encode(self.encoding or "ascii")
        except (LookupError, ValueError):
            raise UsageError(f"{self.encoding!r:.60} is no encoding", "Give one such as windows-1252.") from None

    def __or__(self, newer: "ColumnMapping") -> "ColumnMapping":
        return ColumnMapping(
            {text_key(heading): name for heading, name in (*self.columns.items(), *newer.columns.items())},
            {text_key(status): word for status, word in (*self.statuses.items(), *newer.statuses.items())},
            newer.encoding or self.encoding,
            newer.date_order or self.date_order,
            tuple(sorted({*self.departments, *newer.departments})),
        )

    @staticmethod
    def load(home: Path) -> "ColumnMapping":
        file = home / MAPPING_FILE
        try:
            return ColumnMapping() | ColumnMapping(**json.loads(file.read_bytes()))
        except FileNotFoundError:
            return ColumnMapping()
        except (OSError, ValueError, TypeError, AttributeError, UserError) as error:
            raise UserError(
                f"The saved mapping {file} can't be read", "Delete it, and map the columns again."
            ) from error

    def save(self, home: Path) -> None:
        saved = ColumnMapping.load(home)
        if (merged := saved | self) != saved:
            write_private(home / MAPPING_FILE, json.dumps(asdict(merged), indent=1).encode())

    def field_of(self, heading: str) -> tuple[str, int] | None:
        """With its rank: the admin's word comes first."""
        if said := self.columns.get(text_key(heading)):
            return said, -1
        word = plain_heading(heading)
        ranked = ((name, rank, text) for name, texts in _HEADINGS.items() for rank, text in enumerate(texts))
        return next(((name, rank) for name, rank, text in ranked if re.fullmatch(text, word)), None)

    def ends_access(self, name: str, value: str) -> bool | None:
        """For a cell of a status or a suspended column. None if the value is not known."""
        key = text_key(value)
        if key in self.statuses:
            return self.statuses[key] == "suspended"
        if key in _YES | _NO:
            return (key in _YES) == (name == "suspended")
        return True if key in _ENDED else False if key in _ACTIVE | NO_VALUE else None


def plain_heading(heading: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", text_key(heading[:80]).replace("#", "no"))


def assign(headings: Sequence[str], filled: Sequence[bool], mapping: ColumnMapping) -> dict[str, list[int]]:
    """The places of each field's columns. Where a field has two of the best rank, both are given."""
    ranked = defaultdict(list)
    for place, heading in enumerate(headings):
        if found := mapping.field_of(heading):
            ranked[found[0]].append(((found[1] >= 0 and not filled[place], found[1]), place))
    if "groups" in ranked and all(rank[1] >= 0 for rank, _ in ranked.get("department", ())):
        ranked.pop("department", None)
    return {
        name: [place for rank, place in found if name in (*LIMITS, IGNORE) or rank == min(found)[0]]
        for name, found in ranked.items()
    }


def clash(headings: Sequence[str], places: Mapping[str, list[int]], mapping: ColumnMapping) -> UserError | None:
    """Two columns that are called the same thing. Two for a limit that are called differently are both used."""
    for name, found in places.items():
        if name == "valid until":
            found = [place for place in found if mapping.field_of(headings[place]) == (name, 0)]
        if len(found) > 1 and name not in ("status", "suspended", IGNORE):
            both = " and ".join(f'"{printable(headings[place])}"' for place in found)
            return UserError(f"{both} both give the {name}", "Remove or rename one, or dismiss it with --ignore.")
    return None


def could_end_access(heading: str, values: Sequence[str]) -> bool:
    """By its heading, by a word such as Terminated, or by holding dates or yes and no."""
    filled = {key for value in set(values) if (key := text_key(value)) not in NO_VALUE}
    title = search_key(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", heading))
    if any(_ENDED.intersection(re.findall(r"\w+", value)) or _INACTIVE.search(search_key(value)) for value in filled):
        return True
    if not filled or _HARMLESS_HEADING.search(title):
        return False
    has_dates = any(map(_DATE.fullmatch, filled)) or all(map(_DATE_AS_NUMBER.fullmatch, filled))
    return bool(
        _RISKY_HEADING.search(title) or ((has_dates or filled <= _YES | _NO) and not _ROUTINE_HEADING.search(title))
    )
