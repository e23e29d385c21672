"""`demo`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from mgface_edge.cli.models import Assets
from mgface_edge.errors import UsageError, needing_extra

app = typer.Typer()


@app.command()
def demo(
    photos: Annotated[
        list[Path] | None,
        typer.Argument(help="The first is enrolled; then each comes to the door.", show_default=False),
    ] = None,
    camera: Annotated[bool, typer.Option("--camera", help="Enrol and recognise whoever sits at the webcam.")] = False,
    source: Annotated[str | None, typer.Option(help="With --camera: which camera, as for `run`.")] = None,
    assets: Assets = None,
) -> None:
    """Watch a known face and a QR pass open a door, and a stranger be refused.

    It has a throwaway home and a broker of its own, and never touches the site's config, gallery or lock.

    Example: mgface-edge demo me.jpg a-friend.jpg me-in-a-mask.jpg
    """
    if (camera and photos) or (source and not camera):
        raise UsageError("--camera takes no photos, and --source needs --camera", "Give photos, or --camera.")
    from mgface_edge.config import check_config

    with needing_extra("demo"):
        from mgface_edge.demo.show import show_camera, show_stills

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # either way, the throwaway home is removed
    if camera:
        show_camera(check_config({"--source": {"camera": {"source": source or "auto"}}}).camera, assets, typer.echo)
    else:
        show_stills(photos or [], assets, typer.echo)
