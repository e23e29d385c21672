"""The screen at the door. It has a port of its own, takes no input, and knows nothing of the console."""

import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from mgface_edge.access.policy import AccessPolicy
from mgface_edge.config import Config
from mgface_edge.faults import Fault
from mgface_edge.web.kiosk_state import KioskState
from mgface_edge.web.messages import BLIND, STYLES, Situation, choose
from mgface_edge.web.rendering import STATIC, render, view_of
from mgface_edge.web.server import LOOPBACK_NAMES


def screen_app(
    kiosk: KioskState, config: Config, status: Callable[[], Mapping[str, Any]], policy: Callable[[], AccessPolicy]
) -> Starlette:
    settings = config.screen
    harmless = {Fault.BROKER_OFFLINE} if config.lock.preset == "gpio" or not config.drives_a_lock else set()
    run_id = secrets.token_hex(8)  # a page from an earlier run may hold other texts, and reloads

    def message(key: str) -> dict[str, str]:
        headline, _, detail = getattr(settings.texts, key).partition("\n")
        tone, icon = STYLES[key]
        return {"key": key, "tone": tone, "icon": icon, "headline": headline, "detail": detail}

    async def page(request: Request) -> Response:
        return HTMLResponse(render("screen", language=settings.language, offline=message("offline"), run_id=run_id))

    async def state(request: Request) -> Response:
        now, snapshot, asked, rules = time.monotonic(), kiosk.snapshot, kiosk.asked, policy().rules
        door = status()
        situation = Situation(
            snapshot,
            kiosk.latest,
            kiosk.result_of(snapshot.face),
            asked[0].code if asked and now < asked[1] else None,
            kiosk.prompt,
            door["mode"],
            set(door["faults"]) - harmless,
            config.door.pulse_seconds,
            config.intent.start,
            needs_mask=rules.mask == "required",
        )
        shown = message(choose(situation, now))
        if shown["key"] == "welcome" and settings.show_names and situation.latest and situation.latest.name:
            shown["detail"] = situation.latest.name
        image = snapshot.image if shown["key"] != "offline" and BLIND.isdisjoint(situation.faults) else None
        return JSONResponse({"run": run_id, "message": shown, "view": None if image is None else view_of(image)})

    async def asset(request: Request) -> Response:
        return FileResponse(STATIC / request.url.path.lstrip("/"))

    return Starlette(
        routes=[Route("/", page), Route("/state", state), Route("/screen.css", asset), Route("/screen.js", asset)],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=LOOPBACK_NAMES)],
    )
