"""What the owner and the doors say to each other. docs/operate/doors.md has the topics and who can read each."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from mgface_edge.access.settings import RulesSettings
from mgface_edge.audit.merging import Excerpt, Mark
from mgface_edge.replication.envelope import Unreadable, fingerprint

PAGE_REVISIONS = 16

Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Code = Annotated[str, Field(pattern=r"^[a-z0-9_]{0,40}$")]


def topic_of(owner_key: str, *leaf: str | int) -> str:
    return "/".join(map(str, ("mgface-roster", fingerprint(owner_key), *leaf)))


def page_after(revision: int) -> int:
    """The page that holds the next revision."""
    return revision // PAGE_REVISIONS


class Version(NamedTuple):
    """Of two things that the owner said, the later has the greater order."""

    era: int = 0
    """Rises when the owner's gallery is replaced or rolled back, since revisions then start again."""
    edition: int = 0
    """Counts changes to the doors, the rules and lockdown."""
    revision: int = 0
    """Counts changes to people."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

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


class Head(Record):
    """The owner's newest word to all doors."""

    order: Version
    policy: Policy


class Change(Record):
    revision: int
    person_id: str
    dossier: dict[str, Any] | None
    """None for an erasure."""


class Page(Record):
    """Those whose last change is among the revisions after `since`. A person who changes moves to the last page."""

    era: int
    since: int
    through: int
    changes: tuple[Change, ...]


class Contents(Record):
    """The owner's note to itself of what the broker retains. A broker that loses the pages loses this too."""

    order: Version = Version()
    pages: tuple[int, ...] = ()
    """A summary of each, which differs whenever the page does."""


class Claim(Record):
    """A new door's answer to its invitation."""

    public_key: Key


class KeyGrant(Record):
    """Who holds a door's name. With no invitation, nobody may."""

    order: Version
    invitation: str | None
    holder: Key | None
    sealed_keys: str
    """In hex: `Keys`, for the holder alone."""


class Keys(Record):
    roster_keys: tuple[Key, ...]


class DoorStatus(Record):
    """A door's own account of itself."""

    order: Version = Version()
    people: int = 0
    faults: tuple[Code, ...] = Field((), max_length=50)


class Report(Record):
    challenge: Code
    """For the owner to repeat, which shows that its answer is new."""
    response: Code
    """The owner's last challenge, which shows the same of this report."""
    standing: DoorStatus
    log: Excerpt | None

    @field_validator("log")
    @classmethod
    def _check_log(cls, log: Excerpt | None) -> Excerpt | None:
        for entry in log.entries if log else ():
            if not (entry.time.tzinfo and 1 < entry.time.year < 9999 and 0 < entry.number < 2**53):
                raise ValueError("an entry that no log could hold")
        return log


class Answer(Record):
    challenge: Code
    response: Code
    believed: bool
    """Whether the report repeated the owner's last challenge."""
    order: Version
    log: Mark | None
