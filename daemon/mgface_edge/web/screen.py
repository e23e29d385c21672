"""The screen at the door. It has a port of its own, takes no input, and knows nothing of the console."""

import secrets
import time

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from mgface_edge.web.controls import View
from mgface_edge.web.messages import BLIND, LOOKS, Situation, choose
from mgface_edge.web.rendering import STATIC, render, view_of
from mgface_edge.web.server import LOOPBACK_NAMES
from mgface_edge.web.settings import ScreenSettings


def screen_app(view: View, settings: ScreenSettings) -> Starlette:
    run_id = secrets.token_hex(8)  # a page from an earlier run may hold other texts, and reloads

    def message(key: str) -> dict[str, str]:
        headline, _, detail = getattr(settings.texts, key).partition("\n")
        tone, icon = LOOKS[key]
        return {"key": key, "tone": tone, "icon": icon, "headline": headline, "detail": detail}

    async def page(request: Request) -> Response:
        return HTMLResponse(render("screen", language=settings.language, offline=message("offline"), run_id=run_id))

    async def state(request: Request) -> Response:
        doorstep = view.doorstep
        now = Situation(
            doorstep.glimpse,
            doorstep.opening,
            doorstep.prompt,
            view.mode(),
            set(view.faults()) - ({"broker_offline"} if view.local_relay else set()),
            view.door.pulse_seconds,
            needs_button=view.intent.start == "button",
            needs_mask=view.rules().mask == "required",
        )
        shown = message(choose(now, time.monotonic()))
        if shown["key"] == "welcome" and settings.show_names and now.opening and now.opening.name:
            shown["detail"] = now.opening.name
        image = now.glimpse.image if shown["key"] != "offline" and BLIND.isdisjoint(now.faults) else None
        return JSONResponse({"run": run_id, "message": shown, "view": None if image is None else view_of(image)})

    async def asset(request: Request) -> Response:
        return FileResponse(STATIC / request.url.path.lstrip("/"))

    return Starlette(
        routes=[Route("/", page), Route("/state", state), Route("/screen.css", asset), Route("/screen.js", asset)],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=LOOPBACK_NAMES)],
    )
