"""Joins alerts and metrics to a running daemon, with or without a camera."""

import logging
import queue
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from mgface_edge.admin.context import Actor
from mgface_edge.admin.doors import list_doors
from mgface_edge.app.site import Site
from mgface_edge.errors import UserError
from mgface_edge.events import Alarm, Event
from mgface_edge.faults import Fault
from mgface_edge.integrations.alerts.outbox import AlertOutbox
from mgface_edge.integrations.alerts.receivers import alert_receivers
from mgface_edge.integrations.alerts.tracker import OFFLINE, Condition, conditions_of
from mgface_edge.integrations.metrics import EventCounters
from mgface_edge.tasks import every, running

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1.0


@contextmanager
def monitor(site: Site) -> Iterator[None]:
    """Enter it once the daemon answers the request `status`."""
    config, admin, counters = site.config, site.admin(Actor("alerts")), EventCounters()
    try:
        receivers = alert_receivers(config.alerts, config.webhooks)
    except UserError as error:  # the door matters more than its alerts
        log.error("No alert goes through Apprise. %s", error)
        receivers = alert_receivers(config.alerts.model_copy(update={"apprise_file": None}), config.webhooks)
        site.watch_faults(lambda: [Fault.ALERTS_FAILED])
    outbox = AlertOutbox(site.home, receivers, config.alerts.delay_seconds)
    raised: queue.SimpleQueue[str] = queue.SimpleQueue()  # an alarm may be over before the next check

    def note_event(event: Event) -> None:
        counters(event)
        if isinstance(event, Alarm) and event.active:
            raised.put(event.name)

    def check() -> None:
        alarms = [*site.events.active_alarms(), *(raised.get() for _ in range(raised.qsize()))]
        present = conditions_of(config.door.name, alarms, site.faults())
        try:
            for door in list_doors(admin):
                if door.state == "offline" and not door.is_local:
                    present.add(Condition(door.name, "fault", OFFLINE))
                elif not door.is_local:
                    present |= conditions_of(door.name, door.alarms, door.faults)
        except UserError:  # this door has a fault that says why, which must still be sent
            present |= {one for one in outbox.conditions() if one.door != config.door.name}
        outbox.update(present)

    site.requests["counters"] = counters.snapshot
    site.requests["alerts"] = lambda: {
        "active": outbox.active(),
        "problems": {receiver.fingerprint: outbox.problems.get(receiver.name) for receiver in receivers},
    }
    site.watch_faults(lambda: [Fault.ALERTS_FAILED] * bool(outbox.problems))
    with ExitStack() as stack:
        stack.enter_context(site.events.subscribed("monitoring", note_event))
        for receiver in receivers:
            deliver = partial(outbox.deliver, receiver)  # one that is cut off is sent again after the restart
            stack.enter_context(running(receiver.name, deliver, outbox.wake, stop_seconds=0.5))
        stack.enter_context(every(_CHECK_SECONDS, check, "alerts"))
        yield
