"""The report: one static page, which opens from disk and needs no network."""

import contextlib
import json
import shutil
from pathlib import Path

import jinja2

from pipeline.audit.built import Built
from pipeline.audit.report.cases import review_cases
from pipeline.audit.report.examples import Examples
from pipeline.audit.report.films import Gallery, structures_by_task
from pipeline.audit.report.history import changed_rules, changes, gate_summary
from pipeline.audit.report.statistics import Statistics
from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import code_digest, digest, package_digest
from pipeline.tables.database import open_tables
from pipeline.tables.files import replacing
from pipeline.tables.schema import SCHEMAS, Row

PAGE = Path(__file__).with_name("page")
STAMP = ".inputs"


def write_report(built: Built, afresh: bool = False) -> tuple[Path, list[str]]:
    """The page's path, and notes. Pictures that an earlier report drew are used again."""
    folder, release = built.folder / "report", built.release
    if not built.has("findings"):
        raise UsageError(
            f"{built.folder} has no findings. Let the build run at least until findings."
        )
    inputs = digest(
        [built.tables.fingerprint(name) for name in SCHEMAS],
        [built.record, release and release.manifest["created"]],
        [package_digest(), code_digest("audit/report/page/*")],
    )
    with contextlib.suppress(OSError):
        if (
            not afresh
            and (folder / STAMP).read_text() == inputs
            and (folder / "index.html").exists()
        ):
            return folder / "index.html", []
    (folder / STAMP).unlink(missing_ok=True)

    gallery = Gallery(built, folder)
    cases = review_cases(built, gallery)
    examples = Examples({case["image_id"] for case in cases})
    with open_tables(built.folder) as database:
        figures = Statistics(built, database, examples).everything()
    sets = examples.settle()
    films = gallery.films(examples.chosen, large={name for case in cases for name in case["films"]})
    data: Row = {"sets": sets, "films": films, "cases": cases, "structures": structures_by_task()}
    data["build"] = digest(built.record["source"]["path"])
    page = _template().render(
        figures,
        record=built.record,
        manifest=release and release.manifest,
        gate=gate_summary(release),
        changes=changes(built),
        changed_rules=changed_rules(built),
        case_count=len(cases),
        notes=gallery.notes,
    )
    texts = {
        "data.js": f"const DATA = {json.dumps(data, separators=(',', ':'))};\n",
        "index.html": page,
    }
    folder.mkdir(exist_ok=True)
    for asset in [*PAGE.glob("*.js"), *PAGE.glob("*.css")]:
        shutil.copyfile(asset, folder / asset.name)
    for name, text in texts.items():
        with replacing(folder / name) as path:
            path.write_text(text, encoding="utf-8")
    gallery.remove_unused()
    if not gallery.notes:
        (folder / STAMP).write_text(inputs)
    return folder / "index.html", gallery.notes


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": "{:.0%}".format}
    return environment.get_template("index.html.jinja")
