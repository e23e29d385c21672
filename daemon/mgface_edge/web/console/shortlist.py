"""Who a photo or a refused face might be. The list opens nothing; the admin may, under their own name."""

from collections.abc import Sequence
from functools import partial

from starlette.responses import Response

from mgface_edge.admin.people import find_person
from mgface_edge.domain import Image
from mgface_edge.errors import UserError
from mgface_edge.people.crops import pack_crop
from mgface_edge.people.person import Person
from mgface_edge.people.shortlist.result import Shortlist
from mgface_edge.reasons import Reason
from mgface_edge.web.console import words
from mgface_edge.web.console.door import unlock
from mgface_edge.web.console.jobs import load_models, make_shortlist
from mgface_edge.web.console.request import AdminRequest, admin_route, is_refresh

_ADMINS_TO_JUDGE = (Reason.GRANTED, Reason.MASK_REQUIRED, Reason.MASK_FORBIDDEN)


def show_start(visit: AdminRequest, problems: Sequence[UserError] = ()) -> Response:
    if not is_refresh(visit.request):
        visit.console.helper.prepare(partial(load_models, visit.home, visit.controls.model_id))
    view = visit.controls.view
    refused = [
        (key, face.decision.time.astimezone(view.rules().zone), pack_crop(face.crop))
        for key, face in view.doorstep.refused.by_key().items()
    ]
    values = {"refused": refused, "keep_seconds": view.doorstep.refused.seconds, "problems": problems}
    return visit.page("shortlist_start", 400 if problems else 200, **values)


def of_photo(visit: AdminRequest) -> Response:
    uploads = visit.uploads("photo")
    if not uploads:
        return show_start(visit, [UserError("No photo was chosen", "Choose one.")])
    result = _make(visit, uploads[0][1])
    if result.problem and not result.face:
        return show_start(visit, [result.problem])
    return _show(visit, result, source="photo")


def of_refused(visit: AdminRequest) -> Response:
    face = visit.controls.view.doorstep.refused.by_key().get(visit.request.path_params["decision"])
    if face is None:
        return show_start(visit, [UserError("That face is no longer kept", "Ask them to look at the camera again.")])
    return _show(visit, _make(visit, face.crop), source="door")


def let_in(visit: AdminRequest) -> Response:
    person = find_person(visit.home, visit.text("person"))
    if bar := _bar(visit, person):
        visit.record("let_in", person.id, unlock=bar)
        raise UserError(f"The door stays locked for {person.name}: {words.label(bar).lower()}", "Change that first.")
    unlock(visit, "let_in", person.id)
    return visit.done(f"You opened the door for {person.name}.", "/")


def _make(visit: AdminRequest, picture: bytes | Image) -> Shortlist:
    controls = visit.controls
    return visit.console.helper.run(partial(make_shortlist, visit.home, controls.model_id, picture), controls.match)


def _bar(visit: AdminRequest, person: Person) -> Reason | None:
    """The site's rules hold for someone whom an admin recognises, too."""
    reason = visit.controls.permit(person, False)
    return None if reason in _ADMINS_TO_JUDGE else reason


def _show(visit: AdminRequest, result: Shortlist, source: str) -> Response:
    visit.record("shortlist_shown", source=source)
    bars = {one.person.id: _bar(visit, one.person) for one in result.suggestions}
    return visit.page("shortlist", result=result, bars=bars)


ROUTES = [
    admin_route("/shortlist", show_start),
    admin_route("/shortlist", of_photo, "POST", uploads=True),
    admin_route("/shortlist/let-in", let_in, "POST"),
    admin_route("/shortlist/{decision}", of_refused),
]
