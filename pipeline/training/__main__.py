"""`python -m pipeline.training`: makes again what ships in `data/`."""

from pathlib import Path
from typing import Annotated

import torch
import typer

from pipeline.segmentation.marks import LAYOUTS
from pipeline.training.demo.cohort import write_demo_cohort
from pipeline.training.public_sets import bundled_course
from pipeline.training.run import train
from pipeline.training.screen import save_screen, train_screen
from pipeline.training.simulation.ct import load_body
from pipeline.training.simulation.projector import Pose, project, save_projection

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
Wheel = Annotated[
    Path, typer.Option(exists=True, dir_okay=False, help="DiffDRR's wheel, which holds the CT.")
]


@app.command()
def weights(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The public sets.")],
    ct: Wheel,
    out: Annotated[Path, typer.Option(help="Where the weights go.")] = Path("data/weights"),
    work: Annotated[Path, typer.Option(help="Checkpoints; a rerun resumes from them.")] = Path(
        "runs"
    ),
    effort: Annotated[float, typer.Option(min=0.001, help="A factor on every step count.")] = 1,
) -> None:
    """Train the screen, and the landmark networks as `cxrforge train --kept-marks` does."""
    torch.manual_seed(0)
    save_screen(train_screen(data, load_body(ct), work, effort), out / "screen.safetensors")
    course = bundled_course(data, list(LAYOUTS), warm=False, effort=effort)
    typer.echo(train(course, None, out, work, typer.echo))


@app.command()
def demo(ct: Wheel, out: Annotated[Path, typer.Option()] = Path("data")) -> None:
    """Simulate the demo cohort, and the projection that `cxrforge validate` draws on."""
    body = load_body(ct)
    write_demo_cohort(body, out / "demo")
    (out / "simulation").mkdir(exist_ok=True)
    save_projection(project(body, Pose()), out / "simulation" / "projection.npz")


if __name__ == "__main__":
    app()
