"""The published models that a bundle is made from, and how to get them."""

import http.client
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from mgface_edge.errors import UserError
from mgface_edge.face.bundle import sha256_of

TIMEOUT_SECONDS = 30
MOST_BYTES = 50_000_000
SPOOFING_RELEASE = "https://github.com/yakhyo/face-anti-spoofing/releases/download/weights"


@dataclass(frozen=True)
class SourceModel:
    file: str
    publisher: str
    sha256: str
    licence: str

    @property
    def url(self) -> str:
        return f"{self.publisher}/{self.file}"


SOURCES = {
    "backbone": SourceModel(
        "face_recognition_sface_2021dec_int8bq.onnx",
        "https://huggingface.co/opencv/face_recognition_sface/resolve/3d7082438a6e4551e840c9b2bb60b71e8da4b524",
        "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
        "Apache-2.0",
    ),
    "detector": SourceModel(
        "face_detection_yunet_2023mar_int8bq.onnx",
        "https://huggingface.co/opencv/face_detection_yunet/resolve/3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
        "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
        "MIT",
    ),
    "liveness_v2": SourceModel(
        "MiniFASNetV2.onnx",
        SPOOFING_RELEASE,
        "b32929adc2d9c34b9486f8c4c7bc97c1b69bc0ea9befefc380e4faae4e463907",
        "Apache-2.0",
    ),
    "liveness_v1se": SourceModel(
        "MiniFASNetV1SE.onnx",
        SPOOFING_RELEASE,
        "ebab7f90c7833fbccd46d3a555410e78d969db5438e169b6524be444862b3676",
        "Apache-2.0",
    ),
}


def fetch(source: SourceModel, assets: Path | None) -> Path:
    """The checked file, from the folder `assets` or else from its publisher."""
    return from_folder(source, assets) if assets else download(source, user_cache_path("mgface-edge"))


def from_folder(source: SourceModel, folder: Path) -> Path:
    path = folder / source.file
    if not path.is_file():
        raise UserError(f"{source.file} is not in {folder}", f"Download it from {source.url} and put it there.")
    if sha256_of(path) != source.sha256:
        raise UserError(f"{path} is corrupt: its SHA-256 is not the publisher's", f"Download it from {source.url}.")
    return path


def download(source: SourceModel, cache: Path) -> Path:
    """Fetch the file into `cache`, unless a sound copy is there."""
    path = cache / source.file
    if path.is_file() and sha256_of(path) == source.sha256:
        return path
    remedy = "Check the network and try again, or put the files in a folder and name it with --assets."
    progress = Progress(*Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True))
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with urllib.request.urlopen(source.url, timeout=TIMEOUT_SECONDS) as response, progress, path.open("wb") as file:
            task = progress.add_task(source.file, total=response.length)
            while file.tell() < MOST_BYTES and (chunk := response.read(1 << 16)):
                progress.advance(task, file.write(chunk))
    except (OSError, http.client.HTTPException) as error:
        raise UserError(f"{source.url} could not be downloaded ({error})", remedy) from error
    if sha256_of(path) != source.sha256:
        path.unlink()
        raise UserError(f"The download of {source.url} does not have the publisher's SHA-256", remedy)
    return path
