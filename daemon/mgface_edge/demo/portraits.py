"""Public-domain portraits that installed packages ship."""

from importlib.metadata import distribution
from pathlib import Path

from mgface_edge.errors import needing_extra

PORTRAITS = {
    "Grace Hopper": ("matplotlib", "matplotlib/mpl-data/sample_data/grace_hopper.jpg"),  # US Navy
    "Eileen Collins": ("scikit-image", "skimage/data/astronaut.png"),  # NASA
}


def find_portraits() -> dict[str, Path]:
    with needing_extra("demo"):
        return {name: Path(str(distribution(package).locate_file(file))) for name, (package, file) in PORTRAITS.items()}
