"""Who a photo or a refused face might be. The list opens nothing; an admin may, under their own name."""

from collections.abc import Sequence

from starlette.responses import Response

from mgface_edge.admin import door, people, rules, shortlist
from mgface_edge.admin.context import Role
from mgface_edge.domain import Image
from mgface_edge.errors import UserError
from mgface_edge.people.crops import pack_crop
from mgface_edge.web.console.kiosk import LocalKiosk
from mgface_edge.web.console.request import AdminRequest, admin_route, is_refresh

# A check against the rules takes 14 ms on a large site, so only the likely get one beforehand. Let in checks anyone.
_LIKELY = 0.05


def show_start(request: AdminRequest, problems: Sequence[UserError] = ()) -> Response:
    if not is_refresh(request.request):
        shortlist.prepare(request.admin, _kiosk(request).model_id)
    refused = [
        (decision_id, face.time.astimezone(request.zone), pack_crop(face.crop))
        for decision_id, face in request.refused_faces().items()
    ]
    values = {"refused": refused, "keep_seconds": request.console.refused.seconds, "problems": problems}
    return request.page("shortlist_start", 400 if problems else 200, **values)


def of_photo(request: AdminRequest) -> Response:
    if not (uploads := request.uploads("photo")):
        return show_start(request, [UserError("No photo was chosen", "Choose one.")])
    return _show(request, uploads[0][1])


def of_refused(request: AdminRequest) -> Response:
    if not (face := request.refused_faces().get(request.path("decision"))):
        return show_start(request, [UserError("That face is no longer kept", "Ask them to look at the camera again.")])
    return _show(request, face.crop)


def let_in(request: AdminRequest) -> Response:
    person = people.get_person(request.admin, request.text("person"))
    request.spend_ticket()
    door.let_in(request.admin, person.id)
    return request.done(f"You opened the door for {person.name}.", "/")


def _show(request: AdminRequest, picture: bytes | Image) -> Response:
    kiosk = _kiosk(request)
    result = shortlist.make_shortlist(request.admin, picture, kiosk.model_id, kiosk.match)
    if result.problem and not result.face:
        return show_start(request, [result.problem])
    ids = [one.person.id for one in result.suggestions if one.probability >= _LIKELY]
    refusals = {person_id: rules.check_access(request.admin, person_id).refusals for person_id in ids}
    return request.page("shortlist", result=result, refusals=refusals, door=request.admin.config().door.name)


def _kiosk(request: AdminRequest) -> LocalKiosk:
    if request.console.kiosk is None:
        raise UserError("This machine has no camera, so it makes no shortlists", "Use a door's own console.")
    return request.console.kiosk


ROUTES = [
    admin_route("/shortlist", show_start, role=Role.RECEPTION),
    admin_route("/shortlist", of_photo, "POST", uploads=True, role=Role.RECEPTION),
    admin_route("/shortlist/let-in", let_in, "POST", role=Role.RECEPTION),
    admin_route("/shortlist/{decision}", of_refused, role=Role.RECEPTION),
]
