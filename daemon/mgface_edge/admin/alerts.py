"""The site's alerts, and where they go."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mgface_edge.admin.context import Admin, Role, action
from mgface_edge.control import NotRunning
from mgface_edge.errors import UsageError, UserError
from mgface_edge.integrations.alerts.receivers import AlertReceiver, WebhookReceiver, alert_receivers
from mgface_edge.integrations.alerts.tracker import AlertNotice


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
    """Why its last alert did not arrive."""


@action(Role.VIEWER)
def active_alerts(admin: Admin) -> list[ActiveAlert]:
    return [ActiveAlert(**fields) for fields in admin.ask("alerts")["active"]]


@action(Role.ADMIN)
def list_receivers(admin: Admin) -> list[ReceiverStatus]:
    try:
        problems = admin.ask("alerts")["problems"]
    except NotRunning:
        problems = {}
    return [ReceiverStatus(receiver.name, problems.get(receiver.name)) for receiver in _receivers(admin)]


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
        return ReceiverStatus(receiver.name, None)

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


def _receivers(admin: Admin) -> list[AlertReceiver]:
    return alert_receivers(admin.config().alerts, admin.config().webhooks)
