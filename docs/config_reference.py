"""Prints reference/config.md from the config's models. `make docs` runs it."""

import json
from collections.abc import Iterator
from typing import Any

from mgface_edge.config import Config

INTRO = """\
# Config reference

<!-- Made by `make docs`. Change the models, not this page. -->

The daemon runs with no config at all. It reads the TOML file named by `--config`, else by `$MGFACE_CONFIG`, else
`config.toml` in the home. `MGFACE_SECTION__KEY` in the environment overrides the file, as in
`MGFACE_DOOR__PULSE_SECONDS=5`. An unknown key is refused. A key that ends in `_file` is found from the config's
folder. `configs/` in the repository holds examples.
"""
SCHEMA = Config.model_json_schema()
KINDS = {"boolean": "true or false", "string": "text", "integer": "whole number", "number": "number"}
FORMATS = {"path": "path", "date": "date", "ipvanyaddress": "IP address"}
FIRST_TABLE: dict[str, str] = {}


def resolved(field: dict[str, Any]) -> dict[str, Any]:
    """Without references, and without the `null` that TOML can't write."""
    if "anyOf" in field:
        return resolved(field["anyOf"][0] | {key: value for key, value in field.items() if key != "anyOf"})
    return SCHEMA["$defs"].get(field.get("$ref", "").rpartition("/")[2], {}) | field


def values(field: dict[str, Any]) -> str:
    if "prefixItems" in field:
        return f"{len(field['prefixItems'])} numbers"
    if field["type"] == "array":
        return f"list of {values(resolved(field['items']))}"
    if "enum" in field:
        return ", ".join(f"`{json.dumps(choice)}`" for choice in field["enum"])
    low, high = field.get("minimum", field.get("exclusiveMinimum")), field.get("maximum", field.get("exclusiveMaximum"))
    if field["type"] in ("integer", "number") and None in (low, high):
        raise ValueError(f"{field['title']} needs both bounds")
    kind = FORMATS.get(field.get("format", "")) or KINDS[field["type"]]
    return kind if low is None else f"{kind}, {low:,} to {high:,}"


def table(heading: str, name: str, section: dict[str, Any]) -> Iterator[str]:
    yield f"\n## `{heading}`\n\n| Key | Values | Default | Meaning |\n|---|---|---|---|"
    nested, repeats = {}, {}
    for key, field in section["properties"].items():
        field = resolved(field)
        if "properties" in field:
            nested[f"[{name}.{key}]"] = field
            continue
        if "properties" in (item := resolved(field.get("items", {}))):
            nested[f"[[{name}.{key}]]"] = item
        kind = "tables, as below" if "properties" in item else values(field)
        default = "unset" if field.get("default") is None else f"`{json.dumps(field['default'])}`"
        default = "required" if key in section.get("required", ()) else default
        row = f"| `{key}` | {kind} | {default} | {field['description']} |"
        if (first := FIRST_TABLE.setdefault(row, heading)) == heading:
            yield row
        else:
            repeats.setdefault(first, []).append(f"`{key}`")
    for first, keys in repeats.items():
        yield f"\nAlso, as in `{first}`: {', '.join(keys)}."
    for inner, item in nested.items():
        yield from table(inner, inner.strip("[]"), item)


if __name__ == "__main__":
    print(INTRO, end="")
    for name, section in SCHEMA["properties"].items():
        item = resolved(resolved(section).get("items", {}))
        print(*table(f"[[{name}]]" if item else f"[{name}]", name, item or resolved(section)), sep="\n")
