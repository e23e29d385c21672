"""Gives everyone who is enrolled a template from the bundle in use, before a command reads the gallery."""

from mgface_edge.people.crops import REEMBED_BATCH, reembed
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.parallel import in_order
from mgface_edge.people.store import Store


def reembed_missing(store: Store, model_id: str, analyzer: PhotoAnalyzer) -> None:
    """Makes, from the stored crops, the templates that this model lacks."""
    with store.reading() as gallery:
        lacking = gallery.photos_lacking(model_id)
    batches = (lacking[start : start + REEMBED_BATCH] for start in range(0, len(lacking), REEMBED_BATCH))
    list(in_order(lambda batch: reembed(store, analyzer.maker, model_id, batch), batches))
