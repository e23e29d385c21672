"""Checks of the daemon, its people and rules, the broker and what is wired to the door."""

import os
import time

from mgface_edge.admin import door
from mgface_edge.admin.backup import backup_status
from mgface_edge.admin.listing import list_page
from mgface_edge.admin.readers import check_devices
from mgface_edge.admin.rules import rule_warnings, rules_in_force
from mgface_edge.control import NotRunning
from mgface_edge.doctor.context import CheckContext, CheckWarning, Finding
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.hardware.open_broker import open_broker_warning
from mgface_edge.hardware.pins import InputPins, OutputPin
from mgface_edge.home import SERVICE_HOME
from mgface_edge.mqtt.client import MqttClient
from mgface_edge.people.database import RecordDamaged
from mgface_edge.people.store import Store

_BROKER_SECONDS = 12  # for both versions of MQTT
_MOST_NAMED = 20
_TRY_IT = "Try it with --test-unlock"


def daemon(context: CheckContext) -> str:
    try:
        context.health = door.health(context.admin)
    except NotRunning as error:
        if context.admin.home != SERVICE_HOME:
            raise CheckWarning(error) from None
        remedy = "Run `sudo systemctl start mgface-edge`. If it stops again, `journalctl -u mgface-edge` says why."
        raise UserError("The service is not running", remedy) from None
    status = door.status(context.admin)
    if alarms := status["alarms"]:
        raise CheckWarning(f"These alarms are on: {', '.join(alarms)}. `mgface-edge log --kind alarm` says since when.")
    if status["mode"] == Mode.LOCKDOWN:
        raise CheckWarning("The door is in lockdown. `mgface-edge door normal` ends it.")
    if rules_in_force(context.admin).observe_only:
        raise CheckWarning("It only observes, so nothing opens the door. Set rules.observe_only = false when ready.")
    return "Running"


def people(context: CheckContext) -> str | list[Finding]:
    store = Store(context.admin.home)
    if damaged := list(store.damaged_people().items()):
        texts = [str(RecordDamaged(*one)) for one in damaged[:_MOST_NAMED]]
        if damaged[_MOST_NAMED:]:
            texts.append(f"{len(damaged)} are damaged in all: see `mgface-edge people list --status damaged`.")
        return [Finding("people", "fault", text) for text in texts]
    if not (count := list_page(context.admin, limit=1).total):
        where = " on the site's owner" if store.is_copy else ""
        raise CheckWarning(f"Nobody is enrolled, so everyone is refused. Add people with `mgface-edge enroll`{where}.")
    for status, trouble in (("retake", "have a photo to retake"), ("expired", "have expired and are due to be erased")):
        if number := list_page(context.admin, status=status, limit=1).total:
            raise CheckWarning(f"{number} of {count} {trouble}: see `mgface-edge people list --status {status}`.")
    return f"{count} enrolled"


def rules(context: CheckContext) -> list[Finding]:
    return [Finding("rules", "warning", text) for text in rule_warnings(context.admin.home, context.config)]


def backup(context: CheckContext) -> str | None:
    if not (status := backup_status(context.admin)):
        return None
    if status["error"]:
        raise UserError("The last nightly backup failed", status["error"])
    return f"Nightly, to {status['folder']}. The newest is {status['newest'] or 'yet to be made'}"


def broker(context: CheckContext) -> str:
    """Connects with the door's login, under a name that does not displace the door."""
    config, statuses = context.config, [b""]
    client = MqttClient(config.mqtt, f"mgface-{config.door.name}-doctor-{os.getpid()}", quiet=True)
    client.subscribe(config.door.topic("lock/status"), lambda message: statuses.append(message.payload))
    with client:
        deadline = time.monotonic() + _BROKER_SECONDS
        while not (client.wait_connected(0.05) and client.is_alive()):  # by then what is retained has come
            if client.trouble or time.monotonic() > deadline:
                raise client.trouble or UserError("The broker does not answer", "Check it and the network.")
    context.broker_works, context.lock_status = True, statuses[-1].decode(errors="replace")
    if warning := open_broker_warning(config):
        raise CheckWarning(warning)
    return f"{config.mqtt.broker} answers"


def certificates(context: CheckContext) -> str:
    if context.board.certificate_days is not None:
        return f"Good for {context.board.certificate_days} more days"
    return "The system's CAs are used" if context.config.mqtt.tls else "None, since the broker is not TLS"


def lock(context: CheckContext) -> str | None:
    config, settings = context.config, context.config.lock
    if not config.drives_a_lock:
        return None
    if settings.preset == "gpio" and settings.pin is not None:
        if not context.health:
            OutputPin(settings.pin, config.gpio.chip, active_low=settings.active_low).close()
        return f"The relay's pin {settings.pin} can be used. {_TRY_IT}"
    if not context.broker_works:
        raise CheckWarning("It can't be reached without the broker. Fix that first.")
    if settings.preset != "signed":
        needs = " It needs firmware 2 and a momentary relay." * (settings.preset == "esp-rfid")
        return f"Commands go to a {settings.preset} lock, whose answer is not checked.{needs} {_TRY_IT}"
    if context.lock_status == "offline":
        raise UserError("`mgface-edge lock` is offline", "Check the board that it runs on.")
    if context.lock_status != "online":
        raise CheckWarning(
            "Unlocks are published, but no lock is known to listen. Set up [lock]: see docs/install/locks.md."
        )
    return f"`mgface-edge lock` is online. {_TRY_IT}"


def inputs(context: CheckContext) -> str | None:
    """A running daemon shows its inputs as alarms."""
    wiring = context.config.doorway
    if context.health or not wiring.pins:
        return None
    with InputPins(wiring.pins, context.config.gpio.chip) as lines:
        grounded = lines.grounded()
    for name in ("fire", "rex", "tamper"):
        if wiring.is_active(name, grounded):
            raise CheckWarning(
                f"The {name} input is active. If it should not be, check its wire and doorway.{name}_wiring."
            )
    return ", ".join(f"pin {pin} is {'closed' if pin in grounded else 'open'}" for pin in wiring.pins).capitalize()


def readers(context: CheckContext) -> list[Finding]:
    return [
        Finding(
            "readers",
            "fault" if device.problem else "warning" if device.warning else "ok",
            f"{device.name}: {device.problem or device.warning or 'works'}",
        )
        for device in check_devices(context.admin)
    ]


def test_unlock(context: CheckContext) -> str:
    """It takes the daemon's own way to the lock, so it proves that way and obeys a lockdown."""
    door.unlock(context.admin, "test_unlock")
    return "Sent. If the door did not open, check the lock and its wiring"
