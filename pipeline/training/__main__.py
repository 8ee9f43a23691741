"""`python -m pipeline.training`: makes again what ships in `data/`."""

import csv
from pathlib import Path
from typing import Annotated

import torch
import typer

from pipeline.training.bone_teacher import INPUT_SIZE, STRUCTURES, phantom_films, train_bone_teacher
from pipeline.training.demo.cohort import write_demo_cohort
from pipeline.training.export import export_screen, export_segmenter
from pipeline.training.outline_teacher import train_outline_teacher
from pipeline.training.screen import train_screen
from pipeline.training.simulation.ct import load_body
from pipeline.training.simulation.projector import Pose, project, save_projection
from pipeline.training.student import SHARES, train_student
from pipeline.validation.splits import image_ids, patients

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
    """Train the segmenter and the screen."""
    torch.manual_seed(0)
    body = load_body(ct)
    outlines = train_outline_teacher(data, body, work, effort)
    screen = train_screen(data, body, work, effort)
    phantoms = phantom_films(body)
    bones = train_bone_teacher(outlines, phantoms, data, work, effort)
    student = train_student(outlines, bones, phantoms, data, work, effort)
    export_screen(screen, out / "screen.safetensors")
    export_segmenter(student, STRUCTURES, INPUT_SIZE, True, out / "segmenter")
    write_seen_films(data, out / "seen_films.csv")


@app.command()
def demo(ct: Wheel, out: Annotated[Path, typer.Option()] = Path("data")) -> None:
    """Simulate the demo cohort, and the projection that `cxrforge validate` draws on."""
    body = load_body(ct)
    write_demo_cohort(body, out / "demo")
    (out / "simulation").mkdir(exist_ok=True)
    save_projection(project(body, Pose()), out / "simulation" / "projection.npz")


def write_seen_films(data: Path, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["collection", "image_id", "patient_id", "use"])
        for collection in SHARES:
            patient_of = patients(data, collection)
            for use in ("train", "tune"):
                films = image_ids(data, collection, use)
                table.writerows([collection, film, patient_of[film], use] for film in films)


if __name__ == "__main__":
    app()
