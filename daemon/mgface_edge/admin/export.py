"""A person's copy of their own data: a page to read, and the same for programs."""

import io
import json
import zipfile
from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Template

from mgface_edge.admin.context import Admin
from mgface_edge.audit.entries import Query, find
from mgface_edge.audit.report import to_row
from mgface_edge.audit.wording import describe
from mgface_edge.people.records import PersonRecord


def export_zip(admin: Admin, record: PersonRecord, details: dict[str, Any]) -> bytes:
    person, config = record.person, admin.config()
    entries = list(find(admin.home, Query(person_ids=(person.id,))))
    rows = [to_row(entry, lambda _: person.name, config.rules.zone) for entry in entries]
    page = Template(Path(__file__).with_name("export.html.jinja").read_text(), autoescape=True).render(
        person=details,
        faces=[(sample.photo, b64encode(sample.crop).decode()) for sample in record.samples],
        log=[(row, describe(entry)[0]) for row, entry in zip(rows, entries, strict=True)],
        purge_days=config.enrolment.purge_after_days,
        log_days=config.log.retention_days,
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("your-data.html", page)
        archive.writestr("person.json", json.dumps(details, indent=2, ensure_ascii=False))
        archive.writestr("log.json", json.dumps(rows, indent=2, default=str))
        for sample in record.samples:
            archive.writestr(f"faces/{sample.photo.id}.jpg", sample.crop)
            for model_id, vector in sample.templates.items():
                archive.writestr(f"templates/{sample.photo.id}-{model_id}.float32", vector)
    return buffer.getvalue()
