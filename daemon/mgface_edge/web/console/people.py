"""The lists of people: everyone, the groups, and those who need attention."""

from urllib.parse import urlencode

from starlette.responses import Response

from mgface_edge.admin import listing, log
from mgface_edge.admin.context import Role
from mgface_edge.errors import UserError
from mgface_edge.people.store import Store
from mgface_edge.web.console.request import AdminRequest, admin_route

PEOPLE_A_PAGE = 25
ATTENTION_SHOWN = 10


def show_people(request: AdminRequest) -> Response:
    filters = {name: request.text(name) for name in ("search", "group", "status")}
    skipped = request.number("skip")
    found = listing.list_page(
        request.admin,
        filters["search"],
        group=filters["group"] or None,
        status=filters["status"] or None,
        offset=skipped,
        limit=PEOPLE_A_PAGE,
    )
    with Store(request.home).reading() as gallery:
        ids = [row["id"] for row in found.people if row["status"] != "damaged"]
        faces = {one: gallery.crop(one, photo.id) for one in ids for photo in gallery.photos(one)[:1]}
    values = {"filters": filters, "link": urlencode(filters), "skipped": skipped, "step": PEOPLE_A_PAGE}
    return request.page("people", found=found, faces=faces, groups=request.groups(), **values)


def show_groups(request: AdminRequest) -> Response:
    return request.page("groups", groups=listing.list_groups(request.admin))


def show_attention(request: AdminRequest) -> Response:
    lists = {
        status: listing.list_page(request.admin, status=status, limit=ATTENTION_SHOWN)
        for status in ("retake", "expired", "damaged")
    }
    try:
        second_tries = log.second_tries(request.admin)[:ATTENTION_SHOWN]
    except UserError:
        second_tries = None
    return request.page("attention", lists=lists, second_tries=second_tries)


ROUTES = [
    admin_route("/people", show_people, role=Role.VIEWER),
    admin_route("/groups", show_groups, role=Role.VIEWER),
    admin_route("/people/attention", show_attention, role=Role.VIEWER),
]
