"""The gallery as a command sees it: read once, with templates from the bundle in use."""

from dataclasses import dataclass

from mgface_edge.domain import Template
from mgface_edge.people.crops import REEMBED_BATCH, load_templates, reembed
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.parallel import in_order
from mgface_edge.people.person import Person
from mgface_edge.people.store import Store


@dataclass(frozen=True)
class Known:
    """Both by person id."""

    people: dict[str, Person]
    templates: dict[str, list[Template]]

    def all_templates(self) -> list[Template]:
        return [template for own in self.templates.values() for template in own]


def reembed_missing(store: Store, model_id: str, analyzer: PhotoAnalyzer) -> None:
    """Makes, from the stored crops, the templates that this model lacks."""
    with store.reading() as gallery:
        lacking = gallery.photos_lacking(model_id)
    batches = (lacking[start : start + REEMBED_BATCH] for start in range(0, len(lacking), REEMBED_BATCH))
    list(in_order(lambda batch: reembed(store, analyzer.maker, model_id, batch), batches))


def read_known(store: Store, model_id: str, analyzer: PhotoAnalyzer) -> Known:
    reembed_missing(store, model_id, analyzer)
    with store.reading() as gallery:
        return Known({person.id: person for person in gallery.people()}, load_templates(gallery, model_id))
