"""The rules that admins edit in the console. They are kept in the home, and hold beside the config file's."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from mgface_edge.access.settings import RulesSettings
from mgface_edge.errors import UserError
from mgface_edge.section import Section

RULES_FILE = "rules.json"
EDITABLE = ("allow", "limit", "holidays", "yearly_holidays", "holiday_calendars")


class SavedRules(Section):
    format: Literal[1] = 1
    rules: RulesSettings = RulesSettings()
    moved: RulesSettings = RulesSettings()
    """The config file's entries that were moved here. The daemon can't edit that file, so it passes over them."""

    @staticmethod
    def load(home: Path) -> "SavedRules":
        path = home / RULES_FILE
        try:
            return SavedRules.model_validate_json(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return SavedRules()
        except (OSError, ValidationError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged"
            raise UserError(
                f"The console's rules in {path} can't be read ({cause})",
                "Check its owner. If it is damaged, delete it and restore a backup: without it, its rules are gone.",
            ) from None

    def left_in(self, from_file: RulesSettings) -> RulesSettings:
        """The config file's rules that still hold."""
        left = {
            key: tuple(entry for entry in getattr(from_file, key) if entry not in getattr(self.moved, key))
            for key in EDITABLE
        }
        return from_file.model_copy(update=left)

    def in_force(self, from_file: RulesSettings) -> RulesSettings:
        return joined(self.left_in(from_file), self.rules)


def joined(first: RulesSettings, second: RulesSettings) -> RulesSettings:
    return first.model_copy(update={key: getattr(first, key) + getattr(second, key) for key in EDITABLE})
