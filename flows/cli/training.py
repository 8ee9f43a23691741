"""`cxrforge train`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from flows.terminal.failures import plain_failures
from pipeline.common.errors import UsageError

commands = typer.Typer()


class Network(StrEnum):
    chest = "chest"
    mediastinum = "mediastinum"


@commands.command()
def train(
    source: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="Your collection, in any known layout."),
    ],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the new networks.")],
    points: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="Marks, as JSON Lines or CSV. Repeatable."),
    ] = None,
    masks: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Masks, as <image id>/<structure>.png."),
    ] = None,
    kept_marks: Annotated[
        bool,
        typer.Option(
            "--kept-marks",
            help="Make the bundled networks from the kept marks. SOURCE holds the public sets.",
        ),
    ] = False,
    start: Annotated[
        str | None,
        typer.Option(
            help="bundled, imagenet, or a folder of weights. "
            "Default: bundled, or imagenet with --kept-marks."
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps of six films, for each network. Default: 300.")
    ] = None,
    held_out: Annotated[
        float, typer.Option(min=0.01, max=0.9, help="The share of your patients to test on.")
    ] = 0.2,
    only: Annotated[Network | None, typer.Option(help="Train this network alone.")] = None,
) -> None:
    """Fine-tune the landmark networks on your own points or masks, or make them anew."""
    with plain_failures():
        if kept_marks == bool(points or masks):
            raise UsageError("Give --points or --masks to fine-tune, or else --kept-marks.")
        from pipeline.segmentation.device import require_torch

        require_torch("Training")
        from pipeline.common.resources import WEIGHTS
        from pipeline.training.run import refuse_to_overwrite
        from pipeline.training.run import train as run_training

        announce = partial(typer.echo, err=True)
        start = start or ("imagenet" if kept_marks else "bundled")
        folder = {"bundled": WEIGHTS, "imagenet": None}.get(start, Path(start))
        refuse_to_overwrite(out, folder)
        names = [only.value] if only else [network.value for network in Network]
        if kept_marks:
            from pipeline.training.public_sets import bundled_course

            course = bundled_course(source, names, folder is not None, steps)
        else:
            from pipeline.training.own_films import own_course

            course = own_course(
                source, points or [], masks, folder, names, steps, held_out, announce
            )
        typer.echo(run_training(course, folder, out, out / "checkpoints", announce))
        path = out.resolve().as_posix()
        typer.echo(f'\nTo use them:\n\n[segmenter]\nkind = "trained"\npath = "{path}"')
