"""The access rules."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field, create_model

from mgface_edge.access.saved_rules import EDITABLE
from mgface_edge.access.settings import RulesSettings
from mgface_edge.admin import rules
from mgface_edge.people.enrolment.details import parse_details
from mgface_edge.people.person import Person
from mgface_edge.section import Section
from mgface_edge.web.api.common import Caller, SiteTime, Text, Who

router = APIRouter()

_fields: dict[str, Any] = {key: (field.annotation, field) for key, field in RulesSettings.model_fields.items()}
EditableRules: Any = create_model("EditableRules", __base__=Section, **{key: _fields[key] for key in EDITABLE})


class RulesChange(Section):
    rules: EditableRules = Field(description="They replace all the saved rules.")
    version: str | None = Field(None, description="From the last read. If it is out of date, nothing is saved.")

    def parsed(self) -> RulesSettings:
        return rules.parse_rules(self.rules.model_dump(exclude_unset=True))


class RulesView(BaseModel):
    rules: dict[str, Any] = Field(description="The saved rules, in the form that PUT takes.")
    version: str
    from_file: dict[str, Any] = Field(description="The config file's rules, which hold as well.")


class RulesSaved(BaseModel):
    warnings: list[str]


class AccessDifference(BaseModel):
    doors: list[str]
    gains: list[str] = Field(description="People's ids.")
    loses: list[str]


class RulesPreview(RulesSaved):
    changes: list[AccessDifference]


class AccessView(BaseModel):
    person_id: str
    door: str
    at: str
    allowed: bool
    reasons: list[str]
    credentials: list[str]


def _ids(people: list[Person]) -> list[str]:
    return [person.id for person in people]


@router.get("/rules")
def show_rules(admin: Caller) -> RulesView:
    book = rules.saved_rules(admin)
    saved = book.saved.model_dump(mode="json", include=set(EDITABLE))
    return RulesView(rules=saved, version=book.version, from_file=book.from_file.model_dump(mode="json"))


@router.put("/rules")
def save_rules(admin: Caller, change: RulesChange) -> RulesSaved:
    return RulesSaved(warnings=rules.save(admin, change.parsed(), change.version))


@router.post("/rules/preview")
def preview_rules(admin: Caller, change: RulesChange) -> RulesPreview:
    """Who would gain and lose access. Nothing is saved."""
    changes, warnings = rules.preview(admin, change.parsed())
    found = [AccessDifference(doors=list(one.doors), gains=_ids(one.gains), loses=_ids(one.loses)) for one in changes]
    return RulesPreview(changes=found, warnings=warnings)


@router.post("/rules/move-from-file", status_code=204)
def move_config_rules(admin: Caller) -> None:
    rules.move_config_rules(admin)


@router.get("/people/{id}/access")
def check_access(admin: Caller, who: Who, door: Text | None = None, at: SiteTime | None = None) -> AccessView:
    """Whether they would get in, and every reason why not."""
    when = parse_details({"valid_from": at or ""})["valid_from"]
    return AccessView(**rules.check_access(admin, who, door, when).to_json())
