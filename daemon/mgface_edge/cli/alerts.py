"""The `alerts` commands."""

import json
from dataclasses import asdict

import typer

from mgface_edge.admin.context import Admin
from mgface_edge.cli.options import AsJson, ConfigFile
from mgface_edge.home import find_home

app = typer.Typer()
alerts = typer.Typer(help="See the alerts, and check where they go.", no_args_is_help=True)
app.add_typer(alerts, name="alerts")


@alerts.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the alerts that have not cleared.

    Example: mgface-edge alerts list
    """
    from mgface_edge.admin.alerts import active_alerts

    active = active_alerts(Admin.local(find_home()))
    lines = [f"{alert.since}  {alert.door}  {alert.code}: {alert.text}" for alert in active]
    print(json.dumps(list(map(asdict, active))) if as_json else "\n".join(lines) or "There is no alert.")


@alerts.command()
def test(config: ConfigFile = None) -> None:
    """Send a test to every webhook and Apprise URL.

    Example: mgface-edge alerts test
    """
    from mgface_edge.admin.alerts import send_test

    results = send_test(Admin.local(find_home(), config))
    for result in results:
        print(f"{result.name}: {result.problem or 'It took the test.'}")
    if any(result.problem for result in results):
        raise typer.Exit(1)


@alerts.command()
def secrets(config: ConfigFile = None) -> None:
    """Print each webhook's signing secret, for its receiver. A missing one is made.

    Example: mgface-edge alerts secrets
    """
    from mgface_edge.admin.alerts import webhook_secrets

    for name, secret in webhook_secrets(Admin.local(find_home(), config)).items():
        print(f"{name}: {secret}")
