"""Signed sticks: an admin signs one, and a kiosk enrols from it with nobody at a keyboard."""

import logging
import os
import unicodedata
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import datetime, timedelta, tzinfo
from pathlib import Path

from mgface_edge.clock import Moment
from mgface_edge.errors import UserError
from mgface_edge.files import write_private
from mgface_edge.people.enrolment.columns import ColumnMapping
from mgface_edge.people.enrolment.enrol import Audit, enrol, site_mapping
from mgface_edge.people.enrolment.folder import Listing, list_files
from mgface_edge.people.enrolment.photos import BadPhoto, digest_of, read_file
from mgface_edge.people.enrolment.plan import Plan, choose_roster, plan_listing
from mgface_edge.people.enrolment.report import Report, Skip
from mgface_edge.people.enrolment.settings import EnrolmentSettings
from mgface_edge.people.enrolment.signing import Manifest, StickRefused, read_manifest, write_manifest
from mgface_edge.people.store import Store

REPORT_FILE = "mgface-report.txt"
REFUSAL_FILE = "mgface-refused.txt"
CLOCK_SLACK = timedelta(days=1)


def sign_stick(
    home: Path, stick: Path, now: datetime, days: int, mapping: ColumnMapping, roster: Path | None, find_roster: bool
) -> tuple[Manifest, Plan]:
    """The plan shows, before the walk to the door, what is wrong with names and the roster."""
    if not stick.is_dir():
        raise UserError(f"{stick} is not a folder", "Give the folder where the stick is mounted.")
    stick = stick.resolve()
    listing = list_files(stick, confined=True)
    roster = roster.resolve() if roster else choose_roster(listing, mapping) if find_roster else None
    if roster and roster not in listing.tables:
        raise UserError(f"{roster} is not a spreadsheet on the stick", "Copy the roster onto the stick.")
    plan = plan_listing(listing, roster, mapping)
    files = {}
    for file in [*listing.photos, *([roster] if roster else [])]:
        try:
            files[str(file.relative_to(stick))] = digest_of(read_file(file))
        except BadPhoto as problem:
            plan.skipped.append(Skip(file, problem))
    said = {key: value for key, value in asdict(mapping).items() if value and key not in ("date_order", "departments")}
    roster_name = str(roster.relative_to(stick)) if roster else None
    manifest = replace(Manifest.of(files, roster_name, mapping.date_order or "unknown", now, days), mapping=said)
    write_manifest(home, stick, manifest)
    mapping.save(home)
    return manifest, plan


def enrol_stick(
    home: Path, stick: Path, settings: EnrolmentSettings, now: Moment, zone: tzinfo | None, audit: Audit
) -> tuple[Manifest, Report]:
    """Enrol from the signed files alone, and leave a report on the stick."""
    store, stick = Store(home), stick.resolve()
    try:
        with store.reading() as gallery:
            manifest = read_manifest(stick, gallery.sticks.signers())
            if gallery.sticks.is_used(manifest.id):
                raise StickRefused("used", "This door has already enrolled from the stick")
        _check_time(manifest, now)
        read = _verifying_reader(stick, manifest)
        files = [stick / name for name in manifest.files]
        for file in files:  # All of them first, so that an altered stick enrols nobody.
            read(file)
        roster = stick / manifest.roster if manifest.roster else None
        listing = Listing(stick, [file for file in files if file != roster], read=read)
        order = None if manifest.date_order == "unknown" else manifest.date_order
        mapping = site_mapping(home, settings, ColumnMapping(**manifest.mapping, date_order=order))
        report = enrol(home, plan_listing(listing, roster, mapping, zone), settings, audit=audit)
        with store.writing() as gallery:
            gallery.sticks.mark_used(manifest.id)
    except UserError as error:
        if getattr(error, "code", "") != "unsigned":  # Anyone's stick may be plugged in, and is left as it was.
            _leave(stick / REFUSAL_FILE, now, f"Not enrolled: {error}")
        raise
    _leave(stick / REPORT_FILE, now, str(report).replace(f"{stick}/", ""), instead_of=stick / REFUSAL_FILE)
    return manifest, report


def _check_time(manifest: Manifest, now: Moment) -> None:
    signed, expires = datetime.fromisoformat(manifest.signed), datetime.fromisoformat(manifest.expires)
    if max(now.time, now.latest) > expires:
        raise StickRefused("expired", f"The stick's signature expired on {expires:%Y-%m-%d}")
    if not now.trusted or now.time < signed - CLOCK_SLACK:
        raise StickRefused(
            "clock",
            f"The door's clock says {now.time:%Y-%m-%d} and cannot be trusted to tell whether the stick has expired",
            "Set the door's clock, then plug the stick in again.",
        )


def _verifying_reader(stick: Path, manifest: Manifest) -> Callable[[Path], bytes]:
    """Checks the very bytes that are used, since a stick can answer differently the second time."""

    def read(file: Path) -> bytes:
        name = str(file.relative_to(stick))
        # macOS lists an accented name decomposed, and FAT stores it composed.
        spellings = (stick / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
        try:
            file = next((one for one in (file, *spellings) if os.path.lexists(one)), file)
            if not (file.is_file() and file.resolve().is_relative_to(stick)):
                raise StickRefused(
                    "altered",
                    f"{name} was signed but is not on the stick",
                    "If the stick was pulled out, plug it in again. Otherwise sign it again.",
                )
            data = read_file(file)
        except (BadPhoto, OSError) as error:
            raise StickRefused("unreadable", f"{name} cannot be read", "Plug the stick in again.") from error
        if digest_of(data) != manifest.files[name]:
            raise StickRefused("altered", f"{name} has changed since the stick was signed")
        return data

    return read


def _leave(file: Path, now: Moment, text: str, instead_of: Path | None = None) -> None:
    try:
        write_private(file, f"mgface-edge, {now.time:%Y-%m-%d %H:%M} UTC\n{text}\n".encode(errors="replace"))
        if instead_of:
            instead_of.unlink(missing_ok=True)
    except (UserError, OSError):
        logging.getLogger(__name__).warning("The stick is read-only, full or gone, so %s is not on it.", file.name)
