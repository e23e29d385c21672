"""Every page's routes. The first that fits a path wins, so /people/new comes before /people/{person}."""

from mgface_edge.web.console import (
    doors,
    enrolling,
    health,
    log,
    passes,
    people,
    person,
    rules,
    settings,
    shortlist,
    sign_in,
)

_PAGES = (sign_in, doors, enrolling, people, person, passes, rules, log, shortlist, health, settings)
ROUTES = [route for page in _PAGES for route in page.ROUTES]
