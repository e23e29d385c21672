"""Checks of the camera and the models."""

import timeit
from itertools import islice

from mgface_edge import control
from mgface_edge.camera.feed import Repeat, open_feed
from mgface_edge.camera.framing import likely_aspect_ratio
from mgface_edge.camera.light import light_of
from mgface_edge.doctor.context import CheckContext, CheckWarning
from mgface_edge.errors import UserError
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.backbone import choose_backbone
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.doorway import PLAIN_ADVICE, check_view
from mgface_edge.face.runtime import RUNTIME
from mgface_edge.face.settings import AcceleratorSettings
from mgface_edge.face.spoof_networks import PAPER_MODEL
from mgface_edge.people.enrolment.photos import decode_photo

SLOW_FRAME_MS = 250  # a grant takes several frames, and should come within a second
_FRAMES_TO_SETTLE = 16  # for the exposure; each is at most a quarter of a second
_LIGHT = {
    "dark": "The doorway is dark. Put a lamp beside the camera, shining on the face.",
    "glare": "The picture is burnt out or back-lit. Turn the camera from the light, or set camera.exposure_stops.",
}


def camera(context: CheckContext) -> str:
    settings, frames = context.config.camera, []
    if context.health:
        context.picture = decode_photo(control.fetch_picture(context.admin.home))[0]
    else:
        with open_feed(settings) as feed:
            frames = [frame for frame in islice(feed, _FRAMES_TO_SETTLE) if frame]
        if not frames:
            raise UserError("The camera opens but gives no picture", "Check its cable, or try another port.")
        context.picture = frames[-1].image
    if ratio := likely_aspect_ratio(context.picture, settings):
        raise CheckWarning(f'The picture looks squeezed to half its width. If so, set camera.aspect_ratio = "{ratio}".')
    if len(frames) > 1 and not settings.is_stream and all(isinstance(frame, Repeat) for frame in frames[1:]):
        raise CheckWarning("Every picture was the same. Check that the lens is uncovered and the camera is live.")
    return "A picture of {1}x{0}".format(*context.picture.shape)


def light(context: CheckContext) -> str | None:
    if context.picture is None:
        return None
    if advice := _LIGHT.get(light_of(context.picture)):
        raise CheckWarning(advice)
    return "Enough, and no glare"


def view(context: CheckContext) -> str | None:
    if context.picture is None or not context.config.liveness.enabled:
        return None
    if advice := PLAIN_ADVICE if context.health.get("doorway") == "plain" else check_view(context.picture):
        raise CheckWarning(advice)
    if context.health.get("doorway") == "learning":
        raise CheckWarning("The daemon has not seen the empty doorway yet. Step out of the picture for a few seconds.")
    return "The background has enough detail for anti-spoofing"


def models(context: CheckContext) -> str:
    bundle, config = Bundle.open(context.admin.home), context.config
    context.backbone = choose_backbone(bundle, AcceleratorSettings() if context.health else config.accelerator)
    context.analyzer = FaceAnalyzer(bundle, config.intent, config.liveness, context.backbone.model)
    if context.health.get("model_id", bundle.model_id) != bundle.model_id:
        raise CheckWarning("The daemon still runs the models from before the last `convert`. Restart it.")
    if not config.liveness.enabled:
        raise CheckWarning("Liveness is off, so a photo of a member opens the door. Set liveness.enabled = true.")
    if not bundle.has(PAPER_MODEL):
        raise CheckWarning(
            "The models are from an earlier version, so a paper mask can pass. Run `mgface-edge convert`."
        )
    return f"Model {bundle.model_id} is whole, and runs on {RUNTIME}"


def accelerator(context: CheckContext) -> str | None:
    if not context.backbone or context.config.accelerator.delegate == "none":
        return None
    if context.backbone.trouble:
        raise context.backbone.trouble
    return f"The backbone runs on {context.health.get('backbone', context.backbone.name)}"


def speed(context: CheckContext) -> str | None:
    if not (analyzer := context.analyzer):
        return None
    size = context.config.camera.height, context.config.camera.width
    ms = 1000 * min(timeit.repeat(lambda: analyzer.warm_up(*size), repeat=4, number=1))
    text = f"One run of every model takes {ms:.0f} ms"
    if ms > SLOW_FRAME_MS:
        raise CheckWarning(
            f"{text}, so the door opens late. Stop other programs, cool the board, or use a 64-bit system."
        )
    return text
