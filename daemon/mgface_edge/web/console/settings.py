"""The settings page: one's own password and, for an admin, the accounts, the API's tokens and the alerts."""

from starlette.responses import Response

from mgface_edge.admin import accounts, alerts, tokens
from mgface_edge.admin.context import Role
from mgface_edge.errors import UserError
from mgface_edge.web.console import words
from mgface_edge.web.console.request import AdminRequest, address_of, admin_route


def show_settings(request: AdminRequest, secret: str = "") -> Response:
    if not request.may("admin"):
        return request.page("settings")
    return request.page(
        "settings",
        accounts=accounts.list_accounts(request.admin),
        tokens=tokens.list_tokens(request.admin),
        receivers=alerts.list_receivers(request.admin),
        secret=secret,
    )


def change_password(request: AdminRequest) -> Response:
    """It ends the account's other sessions, and not this one."""
    name = request.session.account.name
    request.console.sessions.check_password(name, request.text("old"), address_of(request.request))
    request.session.account = accounts.set_own_password(request.admin, name, request.text("password"))
    return request.done("Your password is changed.", "/settings")


def show_account(request: AdminRequest) -> Response:
    named = [one for one in accounts.list_accounts(request.admin) if one.name == request.text("name")]
    return _account_form(request, named[0] if named else accounts.Account("", Role.VIEWER), new=not named)


def save_account(request: AdminRequest) -> Response:
    role = _typed_role(request)
    some_doors = role is Role.RECEPTION and not request.text("every_door")
    typed = accounts.Account(request.text("name"), role, tuple(request.texts("doors")) if some_doors else None)
    new = bool(request.text("new"))
    try:
        if new and accounts.load_account(request.home, typed.name):
            raise UserError(f"There is already an account {typed.name}", "Give another name.")
        saved = accounts.set_account(request.admin, typed.name, request.text("password") or None, role, typed.doors)
    except UserError as error:
        return _account_form(request, typed, new, error)
    return request.done(f"Saved {saved.name}.", "/settings")


def remove_account(request: AdminRequest) -> Response:
    accounts.remove_account(request.admin, request.text("name"))
    return request.done(f"Removed {request.text('name')}.", "/settings")


def add_token(request: AdminRequest) -> Response:
    role = _typed_role(request)
    doors = request.texts("doors") if role is Role.RECEPTION else []
    return show_settings(request, tokens.add_token(request.admin, request.text("name").strip(), role, doors or None))


def remove_token(request: AdminRequest) -> Response:
    tokens.remove_token(request.admin, request.text("name"))
    return request.done("That token no longer works.", "/settings")


def test_alerts(request: AdminRequest) -> Response:
    receivers = alerts.send_test(request.admin)
    if failures := [f"{one.name}: {one.problem}" for one in receivers if one.problem]:
        return request.done(" ".join(failures), "/settings", "bad")
    return request.done(f"A test was sent to {words.some_of([one.name for one in receivers])}.", "/settings")


def _typed_role(request: AdminRequest) -> Role:
    return next((role for role in Role if role == request.text("role")), Role.VIEWER)


def _account_form(
    request: AdminRequest, edited: accounts.Account, new: bool, problem: UserError | None = None
) -> Response:
    doors = list(dict.fromkeys([*(door.name for door in request.doors), *(edited.doors or ())]))
    values = {"edited": edited, "new": new, "doors": doors, "problems": [problem] * bool(problem)}
    return request.page("account", 400 if problem else 200, **values)


ROUTES = [
    admin_route("/settings", show_settings, role=Role.VIEWER),
    admin_route("/settings/password", change_password, "POST", role=Role.VIEWER),
    admin_route("/settings/account", show_account),
    admin_route("/settings/account", save_account, "POST"),
    admin_route("/settings/remove-account", remove_account, "POST"),
    admin_route("/settings/token", add_token, "POST"),
    admin_route("/settings/remove-token", remove_token, "POST"),
    admin_route("/settings/test-alerts", test_alerts, "POST"),
]
