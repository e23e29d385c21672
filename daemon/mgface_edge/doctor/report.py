"""Runs the checks in order, and puts each of the daemon's faults beside the check that it belongs to."""

from collections.abc import Iterator

from mgface_edge.admin.context import Admin
from mgface_edge.app.board import end_of_certificates, read_board
from mgface_edge.clock import SiteClock
from mgface_edge.doctor import board_checks, door_checks, face_checks
from mgface_edge.doctor.context import Check, CheckContext, CheckWarning, Finding
from mgface_edge.errors import UserError
from mgface_edge.faults import Fault, advice_for
from mgface_edge.home import make_home
from mgface_edge.replication.membership import Membership

CHECKS: dict[Check, tuple[Fault, ...]] = {
    door_checks.daemon: (),
    face_checks.camera: (Fault.CAMERA_SILENT, Fault.CAMERA_FROZEN),
    face_checks.light: (),
    face_checks.view: (Fault.CAMERA_MOVED,),
    face_checks.models: (),
    face_checks.accelerator: (Fault.ACCELERATOR_FAILED,),
    face_checks.speed: (),
    door_checks.people: (
        *(Fault.GALLERY_UNREADABLE, Fault.RECORD_DAMAGED, Fault.ROSTER_MISSING, Fault.ROSTER_STALE),
        *(Fault.OWNER_SILENT, Fault.DOOR_REMOVED, Fault.SYNC_FAILED),
    ),
    door_checks.rules: (),
    door_checks.backup: (Fault.BACKUP_FAILED,),
    door_checks.broker: (Fault.BROKER_OFFLINE,),
    door_checks.certificates: (Fault.CERTIFICATE_EXPIRING,),
    door_checks.lock: (Fault.LOCK_OFFLINE, Fault.LOCK_REFUSED, Fault.RELAY_FAILED),
    door_checks.inputs: (),
    door_checks.readers: (Fault.READER_OFFLINE, Fault.READER_NOISE, Fault.PANEL_OFFLINE),
    board_checks.clock: (Fault.CLOCK_WRONG,),
    board_checks.disk: (Fault.DISK_LOW, Fault.LOG_BROKEN, Fault.LOG_FULL),
    board_checks.temperature: (Fault.TOO_HOT,),
    board_checks.power: (Fault.UNDER_VOLTAGE,),
    board_checks.permissions: (Fault.HOME_UNWRITABLE,),
}


def new_context(admin: Admin) -> CheckContext:
    config = admin.config()
    return CheckContext(admin, config, read_board(make_home(admin.home), end_of_certificates(config.mqtt)))


def run_checks(context: CheckContext, *, test_unlock: bool) -> Iterator[Finding]:
    for check, own_faults in CHECKS.items():
        findings = _run(check, context)
        faults = [fault for fault in _faults(context) if fault in own_faults]
        if faults and not any(finding.status == "fault" for finding in findings):  # its own says more
            findings = [Finding(check.__name__, "fault", " ".join(map(advice_for, faults)))]
        yield from findings
    for fault in _faults(context):
        if not any(fault in own_faults for own_faults in CHECKS.values()):
            yield Finding("daemon", "fault", advice_for(fault))
    if test_unlock:
        yield from _run(door_checks.test_unlock, context)


def _run(check: Check, context: CheckContext) -> list[Finding]:
    name = check.__name__.replace("_", " ")
    try:
        seen = check(context)
    except CheckWarning as warning:
        return [Finding(name, "warning", str(warning))]
    except UserError as error:
        return [Finding(name, "fault", str(error))]
    return [Finding(name, "ok", seen)] if isinstance(seen, str) else seen or []


def _faults(context: CheckContext) -> list[str]:
    home = context.admin.home
    clock = [] if SiteClock(home).read().trusted else [Fault.CLOCK_WRONG]
    removed = [Fault.DOOR_REMOVED] if (membership := Membership.load(home)) and membership.removed else []
    return list(dict.fromkeys([*context.health.get("faults", ()), *context.board.faults, *clock, *removed]))
