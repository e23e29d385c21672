"""The site's alerts, and where they go."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.control import NotRunning
from mgface_edge.errors import UsageError, UserError
from mgface_edge.integrations.alerts.receivers import AlertReceiver, WebhookReceiver, alert_receivers
from mgface_edge.integrations.alerts.tracker import AlertNotice

_NEEDS_RESTART = "No alert goes there until the daemon is restarted."


@dataclass(frozen=True)
class ActiveAlert:
    door: str
    code: str
    text: str
    since: str


@dataclass(frozen=True)
class ReceiverStatus:
    name: str
    problem: str | None
    """Why alerts do not arrive."""


@action(Role.VIEWER)
def active_alerts(admin: Admin) -> list[ActiveAlert]:
    return [ActiveAlert(**fields) for fields in admin.ask("alerts")["active"]]


@action(Role.ADMIN)
def list_receivers(admin: Admin) -> list[ReceiverStatus]:
    try:
        receivers = _receivers(admin)
    except UserError as error:
        return [ReceiverStatus("Apprise", str(error))]
    return [ReceiverStatus(receiver.name, _problem_at_daemon(admin, receiver)) for receiver in receivers]


@action(Role.ADMIN)
def send_test(admin: Admin) -> list[ReceiverStatus]:
    """Waits for every receiver, and tries none again."""
    if not (receivers := _receivers(admin)):
        raise UsageError("Alerts have nowhere to go", "Set alerts.apprise_file, or add [[webhooks]], in the config.")
    notice = AlertNotice("alert.test", admin.config().door.name, "test", "This is a test. Alerts arrive here.")

    def send(receiver: AlertReceiver) -> ReceiverStatus:
        try:
            receiver.send([notice])
        except UserError as error:
            return ReceiverStatus(receiver.name, str(error))
        is_unknown = _problem_at_daemon(admin, receiver) == _NEEDS_RESTART
        return ReceiverStatus(receiver.name, f"It took the test. {_NEEDS_RESTART}" if is_unknown else None)

    admin.audit("alerts_tested")
    with ThreadPoolExecutor(len(receivers)) as pool:
        return list(pool.map(send, receivers))


@action(Role.ADMIN)
def webhook_secrets(admin: Admin) -> dict[str, str]:
    """By webhook. A missing one is made."""
    webhooks = [WebhookReceiver(number, settings) for number, settings in enumerate(admin.config().webhooks, 1)]
    if not webhooks:
        raise UsageError("There is no webhook", "Add [[webhooks]] with url and secret_file to the config.")
    found = {webhook.name: webhook.secret() for webhook in webhooks}
    admin.audit("webhook_secrets_shown")
    return found


def _problem_at_daemon(admin: Admin, receiver: AlertReceiver) -> str | None:
    try:
        problems: dict[str, str | None] = admin.ask("alerts")["problems"]
    except NotRunning:
        return None
    return problems.get(receiver.fingerprint, _NEEDS_RESTART)


def _receivers(admin: Admin) -> list[AlertReceiver]:
    return alert_receivers(admin.config().alerts, admin.config().webhooks)
