"""The report: one static page, which opens from disk and needs no network."""

import contextlib
import json
import shutil
from pathlib import Path

import jinja2

from pipeline.audit import viewer, words
from pipeline.audit.built import Built
from pipeline.audit.report import history, readers
from pipeline.audit.report.cases import Cases
from pipeline.audit.report.examples import Examples
from pipeline.audit.report.films import films_in_brief, pictured_films, structures_by_task
from pipeline.audit.report.gate import gate_section
from pipeline.audit.report.pictures import Pictures
from pipeline.audit.report.statistics import Statistics
from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import code_digest, digest, package_digest
from pipeline.tables.database import open_tables
from pipeline.tables.files import replacing
from pipeline.tables.schema import SCHEMAS, Row

PAGE = Path(__file__).with_name("page")
STAMP = ".inputs"
# The look-up knows this many films, so that the page does not grow with the build.
MOST_LISTED_FILMS = 3000


def write_report(built: Built, afresh: bool = False) -> tuple[Path, list[str]]:
    """The page's path, and notes. Pictures that an earlier report drew are used again."""
    folder, release = built.folder / "report", built.release
    if not built.has("findings"):
        raise UsageError(
            f"{built.folder} has no findings. Let the build run at least until findings."
        )
    edition = digest(
        [built.tables.fingerprint(name) for name in SCHEMAS],
        [built.record, release and release.manifest["created"]],
    )
    code = code_digest("audit/report/page/*", "audit/viewer/viewer.*", "audit/wording.toml")
    inputs = digest(edition, package_digest(), code)
    with contextlib.suppress(OSError):
        if (
            not afresh
            and (folder / STAMP).read_text() == inputs
            and (folder / "index.html").exists()
        ):
            return folder / "index.html", []
    (folder / STAMP).unlink(missing_ok=True)

    pictures = Pictures(built, folder)
    sections, data = _contents(built, pictures)
    data |= {"build": digest(built.record["source"]["path"]), "edition": edition}
    texts = {
        "data.js": f"const DATA = {json.dumps(data, separators=(',', ':'))};\n",
        "index.html": _template().render(sections, notes=pictures.notes),
    }
    folder.mkdir(exist_ok=True)
    for asset in [viewer.SCRIPT, viewer.STYLE, *PAGE.glob("*.js"), *PAGE.glob("*.css")]:
        shutil.copyfile(asset, folder / asset.name)
    for name, text in texts.items():
        with replacing(folder / name) as path:
            path.write_text(text, encoding="utf-8")
    pictures.remove_unused()
    if not pictures.notes:
        (folder / STAMP).write_text(inputs)
    return folder / "index.html", pictures.notes


def _contents(built: Built, pictures: Pictures) -> tuple[Row, Row]:
    """What the template shows, and what the page's scripts are given."""
    reviews = readers.stored_reviews(built)
    cases = Cases(built, reviews)
    examples = Examples(cases.queued_films)
    with open_tables(built.folder) as database:
        sections = Statistics(built, database, examples).everything()
    others = built.tables.read("images", ["image_id"])["image_id"][:MOST_LISTED_FILMS].to_pylist()
    listed = list(dict.fromkeys([*cases.listed_films, *others]))[:MOST_LISTED_FILMS]
    examples.settle(spare=listed)

    built = built.expecting({*cases.listed_films, *listed})
    queue = cases.queue(built, pictures)
    large = cases.queued_films | {
        film["image_id"] for case in queue for each in case["grounds"] for film in each["films"]
    }
    pictured = examples.chosen | large
    # Masks and landmarks are large, so they are read for these films alone.
    drawn = built.expecting(pictured)
    data = {
        "sets": examples.sets(drawn),
        "films": pictured_films(drawn, pictures, pictured, large),
        "briefs": films_in_brief(built, [name for name in listed if name not in pictured]),
        "structures": structures_by_task(built),
        "queue": queue,
        "cases": cases.listing(built),
        "verdicts": readers.standing_verdicts(built, reviews),
        "lacks": cases.unlisted > 0 or sections["funnel"]["read"] > len({*listed, *pictured}),
    }
    sections |= {
        "record": built.record,
        "manifest": built.release and built.release.manifest,
        "gate": gate_section(built),
        "readers": readers.readers_section(built, reviews),
        "changes": history.changes(built),
        "changed_rules": history.changed_rules(built),
        "case_count": len(queue),
        "can_take_back": bool(data["verdicts"]),
    }
    return sections, data


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "percent": "{:.0%}".format,
        "named": words.title,
        "plain": words.plain,
        "capitalised": words.capitalised,
        "probability": words.probability,
    }
    return environment.get_template("index.html.jinja")
