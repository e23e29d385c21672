"""Signing in and out."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from mgface_edge.admin.context import Role
from mgface_edge.errors import UserError
from mgface_edge.web.console.request import AdminRequest, Console, address_of, admin_route, own_path, read_form
from mgface_edge.web.console.sessions import Notice, TooManyAttempts
from mgface_edge.web.rendering import render
from mgface_edge.web.server import MAX_FORM_BYTES


async def sign_in(request: Request) -> Response:
    """The address says whether a session has `ended`, whether a press was `dropped` with it, and the `next` page."""
    console: Console = request.app.state.console
    asked = request.query_params
    values = {"dropped": "dropped" in asked, "ended": "ended" in asked}
    if request.method != "POST":
        return HTMLResponse(render("sign_in", name="", problem=None, **values))
    form = await read_form(request, MAX_FORM_BYTES)
    name, password = str(form.get("name", "")), str(form.get("password", ""))
    try:
        session = await run_in_threadpool(console.sessions.sign_in, name, password, address_of(request))
    except UserError as error:
        status = 429 if isinstance(error, TooManyAttempts) else 401
        return HTMLResponse(render("sign_in", name=name, problem=error, **values), status)
    if values["dropped"]:
        session.notice = Notice("What you pressed before signing in was not done. Do it again now.", "bad")
    response = RedirectResponse(own_path(asked.get("next", "")), 303)
    secure = request.url.scheme == "https"
    response.set_cookie(console.cookie, session.token, secure=secure, httponly=True, samesite="strict")
    return response


def sign_out(request: AdminRequest) -> Response:
    request.console.sessions.sign_out(request.session)
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(request.console.cookie, secure=request.request.url.scheme == "https")
    return response


ROUTES = [
    Route("/sign-in", sign_in, methods=["GET", "POST"]),
    admin_route("/sign-out", sign_out, "POST", role=Role.VIEWER),
]
