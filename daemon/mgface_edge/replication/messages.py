"""What the owner and the doors send each other. docs/operate/doors.md has the topics and who can read each.

An alias is a field's key in protocol 1, whose doors and files are still read. Those doors ignore every later field.
"""

import secrets
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer, field_validator

from mgface_edge.access.settings import RulesSettings
from mgface_edge.audit.merging import Excerpt, Mark
from mgface_edge.replication.envelope import Unreadable, fingerprint

PROTOCOL = 2
PAGE_REVISIONS = 16
HAND_BACK_ENTRIES = 500

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Code = Annotated[str, Field(pattern=r"^[a-z0-9_]{0,40}$")]
Seconds = Annotated[float, Field(ge=0, le=1e6)]
Sentence = Annotated[str, Field(max_length=1000)]


def topic_of(owner_key: str, *leaf: str | int) -> str:
    return "/".join(map(str, ("mgface-roster", fingerprint(owner_key), *leaf)))


def page_after(revision: int) -> int:
    """The page that holds the next revision."""
    return revision // PAGE_REVISIONS


def part_names(page: int) -> list[str]:
    """The last level of the topic of each part that a page can be split into."""
    return [str(page), *(f"{page}.{part}" for part in range(1, PAGE_REVISIONS))]


class Version(NamedTuple):
    """Of two messages from the owner, the later has the greater version."""

    epoch: int = 0
    """Rises when the owner's gallery is replaced or rolled back, since revisions then start again."""
    policy_revision: int = 0
    """Counts changes to the doors, the rules and lockdown."""
    revision: int = 0
    """Counts changes to people."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True)

    def encode(self) -> bytes:
        return self.model_dump_json(by_alias=True).encode()

    @classmethod
    def decode(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError:
            raise Unreadable from None

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Policy(Record):
    lockdown: bool = False
    rules: RulesSettings | None = None
    """None until first published. Only the daemon changes them, since only it knows which config is in force."""
    max_stale_hours: float | None = None

    @field_serializer("rules")
    def _without_defaults(self, rules: RulesSettings | None) -> dict[str, Any] | None:
        """A door refuses a key that it does not know, so a key that is not in use is not sent."""
        return rules.model_dump(mode="json", exclude_defaults=True) if rules else None


class Head(Record):
    """The owner's newest message to all doors."""

    version: Version = Field(alias="order")
    policy: Policy
    """As a door of protocol 1 may have it."""
    full_policy: Policy | None = None
    checkpoint: str | None = None

    @property
    def protocol(self) -> int:
        return PROTOCOL if self.checkpoint else 1


class SignedRevocation(Record):
    entry: dict[str, Any]
    signature: str


class PageEntry(Record):
    revision: int
    person_id: str
    record: dict[str, Any] | None = Field(alias="dossier")
    """As a door of protocol 1 may have it. None for an erasure."""
    rest_of_record: dict[str, Any] | None = None
    revocations: tuple[SignedRevocation, ...] = ()
    signature: str | None = None
    """With which a door can hand the record back."""


class Page(Record):
    """Those whose last change is among the revisions after `since`. A person who changes moves to the last page."""

    epoch: int = Field(alias="era")
    since: int
    through: int
    changes: tuple[PageEntry, ...]
    stamps: tuple[str, ...] = ()
    """The gallery's stamp of each revision from `since` to `through`."""
    checkpoint: str | None = None


class Contents(Record):
    """The owner's note to itself of what the broker retains. A broker that loses the pages loses this too."""

    version: Version = Field(Version(), alias="order")
    pages: tuple[int, ...] = ()
    """A summary of each, which differs whenever the page does."""
    doors: tuple[str, ...] = ()
    checkpoint: str | None = None


class Claim(Record):
    """A new door's answer to its invitation."""

    public_key: Key


class KeyGrant(Record):
    """Who holds a door's name. With no invitation, nobody may."""

    version: Version = Field(alias="order")
    invitation: str | None
    holder: Key | None
    sealed_keys: str
    """In hex: `SiteKeys`, for the holder alone."""


class SiteKeys(Record):
    keys: tuple[Key, ...] = Field(alias="roster_keys")


class DoorStatus(Record):
    """What the owner stores of a door's report."""

    version: Version = Field(Version(), alias="order")
    people: int = 0
    faults: tuple[Code, ...] = Field((), max_length=50)
    protocol: int = 1


class DoorActivity(Record):
    """What the owner holds only in memory. Times are counted back from when it was sent, so no clock must agree."""

    mode: Code | None = None
    held_seconds: Seconds = 0
    alarms: tuple[Code, ...] = Field((), max_length=50)
    is_open: bool | None = None
    bell_seconds_ago: Seconds | None = None
    unknown_badges: dict[Annotated[str, Field(pattern=r"^[!-~]{1,80}$")], Seconds] = Field({}, max_length=50)


class DoorCommand(Record):
    """An admin's action at one door. The owner has checked that they may use that door."""

    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    action: str
    arguments: dict[str, Any]
    actor: str
    role: str
    waited_seconds: float = 0
    """At least as long as has passed since the admin asked."""


class CommandResult(Record):
    id: Code
    value: str | None = None
    error: tuple[Sentence, Sentence] | None = None


class HandBack(Record):
    """The next of the revocations that a door holds, by its own numbering. With no entries, that was all."""

    after: int
    through: int
    entries: tuple[SignedRevocation, ...] = Field(max_length=HAND_BACK_ENTRIES)


class SignedPerson(Record):
    """A record that a door held in an earlier epoch, and of which the owner now has none, or an older one."""

    person_id: Code
    record: dict[str, Any] = Field({})
    signature: str = ""
    revocation_ids: frozenset[str] = frozenset()


class DoorReport(Record):
    challenge: Code
    """For the owner to repeat, which shows that its answer is new."""
    response: Code
    """The owner's last challenge, which shows the same of this report."""
    status: DoorStatus = Field(alias="standing")
    log: Excerpt | None
    activity: DoorActivity | None = None
    checkpoints: tuple[str, ...] = Field((), max_length=50)
    hand_back: HandBack | None = None
    set_aside: tuple[SignedPerson, ...] = ()
    results: tuple[CommandResult, ...] = ()

    @field_validator("activity", mode="wrap")
    @classmethod
    def _drop_odd_activity(cls, activity: Any, check: Callable[[Any], DoorActivity | None]) -> DoorActivity | None:
        """A strange badge must not cost the rest of the report."""
        try:
            return check(activity)
        except ValidationError:
            return None

    @field_validator("log")
    @classmethod
    def _check_log(cls, log: Excerpt | None) -> Excerpt | None:
        for entry in log.entries if log else ():
            if not (entry.time.tzinfo and 1 < entry.time.year < 9999 and 0 < entry.number < 2**53):
                raise ValueError("an entry that no log could hold")
        return log


class OwnerAnswer(Record):
    """With an empty `response`, it only asks the door to report now."""

    challenge: Code = ""
    response: Code = ""
    believed: bool = False
    """Whether the report repeated the owner's last challenge."""
    version: Version = Field(Version(), alias="order")
    log: Mark | None = None
    hand_back_after: int | None = None
    unwanted: tuple[str, ...] = ()
    """The ids of those in the report's `set_aside` whom no page will bring."""
    commands: tuple[str, ...] = ()
    """Each is signed for this answer alone."""
