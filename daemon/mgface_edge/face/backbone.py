"""Which build of the backbone the door runs, and on what."""

import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mgface_edge.domain import Floats, unit
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.delegate_probe import try_delegate
from mgface_edge.face.drawn_mask import views_of
from mgface_edge.face.runtime import Model
from mgface_edge.face.settings import AcceleratorSettings

_DEBIAN_TEFLON = Path("/usr/lib/teflon/libteflon.so")  # not on the loader's path
# For each delegate: its library, the build that it runs, and the target that makes that.
DELEGATES = {
    "edgetpu": ("libedgetpu.so.1", "backbone_edgetpu", "edgetpu"),
    "ethos-u": ("libethosu_delegate.so", "backbone_ethos_u", "ethos-u65-256"),
    "vx": ("libvx_delegate.so", "backbone_npu", "npu"),
    "teflon": (str(_DEBIAN_TEFLON) if _DEBIAN_TEFLON.exists() else "libteflon.so", "backbone_npu", "npu"),
}
# Against the same int8 model on the CPU. Rounding differs between kernels; a wrong operator gives far less.
LEAST_COSINE = 0.97
MOST_HEAD_GAP = 0.25


@dataclass(frozen=True)
class Backbone:
    name: str
    """`int8`, `float` or a delegate."""
    model: Model
    trouble: UserError | None = None
    """Why it is not the accelerator that the config asks for."""


def choose_backbone(
    bundle: Bundle, settings: AcceleratorSettings, clock: Callable[[], float] = time.thread_time
) -> Backbone:
    trouble = None
    if settings.delegate != "none":
        try:
            return Backbone(settings.delegate, _checked_delegate(bundle, settings))
        except UserError as error:
            trouble = UserError(f"The CPU runs the backbone. {error.cause}", error.remedy)
    files = {"int8": "backbone", "float": "backbone_float"}
    models = {name: Model(bundle.files[file]) for name, file in files.items() if bundle.has(file)}
    name = min(models, key=lambda name: _seconds(models[name], clock)) if len(models) > 1 else "int8"
    return Backbone(name, models[name], trouble)


def _seconds(model: Model, clock: Callable[[], float]) -> float:
    picture = np.zeros((*model.size, 3), np.uint8)
    return min(timeit.repeat(lambda: model.run(picture), timer=clock, repeat=4, number=1))


class _Delegated(Model):
    def run(self, picture: Floats) -> list[Floats]:
        try:
            return super().run(picture)
        except RuntimeError as error:
            remedy = "Restart the daemon, as systemd does: it then uses the CPU if it must."
            raise UserError(f"The accelerator stopped working ({error})", remedy) from None


def _checked_delegate(bundle: Bundle, settings: AcceleratorSettings) -> Model:
    usual_library, build, target = DELEGATES[settings.delegate]
    library = str(settings.library_file or usual_library)
    if not bundle.has(build):
        remedy = f"Run `mgface-edge convert --target {target}`, and restart the daemon."
        raise UserError(f"The models have no build for {settings.delegate}", remedy)
    reference = Model(bundle.files["backbone_npu"])
    pictures = [cv2.resize(view, reference.size) for view in views_of(bundle.mean_face())]
    for picture, outputs in zip(pictures, try_delegate(bundle.files[build], library, pictures), strict=True):
        if not _agree(reference.run(picture), outputs):
            raise UserError(f"The delegate {library} gives wrong results", "Update its driver, or do without it.")
    try:
        return _Delegated(bundle.files[build], delegate=library)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"The delegate {library} worked only once ({error})", "Check its cable and power.") from None


def _agree(wanted: list[Floats], got: list[Floats]) -> bool:
    """Each is an embedding, patch features and the heads' probabilities."""
    if [output.shape for output in wanted] != [output.shape for output in got]:
        return False
    cosines = [unit(one.ravel()) @ unit(other.ravel()) for one, other in zip(wanted[:2], got[:2], strict=True)]
    return all(cosine >= LEAST_COSINE for cosine in cosines) and bool(abs(wanted[2] - got[2]).max() <= MOST_HEAD_GAP)
