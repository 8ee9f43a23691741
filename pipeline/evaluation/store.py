"""A run's folder: what was asked, and every reply as it came."""

import json
import shutil
import threading
from dataclasses import fields, replace
from pathlib import Path

import pyarrow as pa

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.evaluation.conversation import MissingReplyError
from pipeline.evaluation.exam import Exam
from pipeline.evaluation.groups import FILM_GROUPS, SOURCE
from pipeline.evaluation.judge.language_model import needs_reading, reading_key
from pipeline.evaluation.options import Options
from pipeline.evaluation.reply import Reply, as_reply
from pipeline.tables.files import read_if_sound, replacing, write_parquet
from pipeline.tables.release_schema import ITEMS
from pipeline.tables.schema import FORMAT_VERSION, REAL, TEXT, WHOLE, Row

RUN, QUESTIONS, REPLIES = "run.json", "questions.parquet", "replies.jsonl"
READINGS, PROBES = "judge", "audit.parquet"
SCORES = ("metrics.json", "metrics.parquet", "verdicts.parquet", PROBES)
SHOWN = [
    pa.field("shown_width", WHOLE),
    pa.field("shown_height", WHOLE),
    pa.field("shown_scale", REAL),
]
GROUPS = [pa.field(name, TEXT) for name in (*FILM_GROUPS, SOURCE) if name not in ITEMS.names]
QUESTION_SCHEMA = pa.schema(
    [*(f for f in ITEMS if f.name not in ("evidence", "details")), *SHOWN, *GROUPS]
)
PROBE_SCHEMA = pa.schema(
    [*QUESTION_SCHEMA, pa.field("condition", TEXT), pa.field("expected", pa.list_(TEXT))]
)
REPLY_FACTS = [field.name for field in fields(Reply) if field.name not in ("text", "reading")]
# The conversation's case, the item, and the sample's number.
Key = tuple[str, str, int]


class RunFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        try:
            self.description: Row = dict(json.loads((folder / RUN).read_bytes()))
            newer = self.description["format_version"] > FORMAT_VERSION
        except FileNotFoundError:
            raise UsageError(
                f"{folder} has no {RUN}. Name a folder that `evaluate` wrote."
            ) from None
        except (ValueError, TypeError, KeyError):
            raise CxrforgeError(f"{folder / RUN} is damaged. Restore it from a copy.") from None
        if newer:
            raise CxrforgeError(f"{folder} was written by a newer cxrforge. Upgrade to open it.")
        self._ends_open = False
        self.replies: dict[Key, Reply] = {}
        # Including those that were cut off and have since been asked again.
        self.received: list[Reply] = []
        self._read_replies()

    @classmethod
    def start_or_resume(cls, folder: Path, exam: Exam, options: Options) -> "RunFolder":
        identity = {"questions": exam.fingerprint} | options.identity
        latest = {"max_tokens": options.token_limit, "judge": options.judge}
        run = cls(folder) if (folder / RUN).exists() else None
        if (run is None or "questions" not in run.description) and any(
            not path.name.startswith(".") and path.name != QUESTIONS for path in folder.iterdir()
        ):
            raise UsageError(f"{folder} holds other files. Give --out a new folder.")
        # A run with no reply has nothing to lose, so a mistyped option does not claim the folder.
        if run is None or not run.replies:
            for name in SCORES:
                (folder / name).unlink(missing_ok=True)
            write_parquet(
                folder / QUESTIONS,
                QUESTION_SCHEMA,
                [pa.Table.from_pylist(exam.items, QUESTION_SCHEMA)],
            )
            description = {
                "format_version": FORMAT_VERSION,
                "release": exam.name,
                "url": options.public_url,
            }
            _describe(folder, description | identity | latest)
            return cls(folder)
        stored = run.settings
        changed = [key for key, value in identity.items() if stored[key] != value]
        # Two names for the same questions are one split.
        if changed and changed != ["split"]:
            what = (
                "other questions"
                if changed == ["questions"]
                else f"--{changed[-1].replace('_', '-')} {stored[changed[-1]]}"
            )
            reuse = f" To reuse its replies there, add --carry-over {folder}."
            raise UsageError(
                f"{folder} holds a run with {what}. Give the same again, or another --out."
                + (reuse if changed == ["questions"] else "")
            )
        run.description |= latest
        _describe(folder, run.description)
        return run

    @property
    def settings(self) -> Row:
        """A run that is older than an option was made with its default."""
        return Options(model=self.description["model"]).identity | self.description

    def items(self) -> list[Row]:
        return self._rows(QUESTIONS)

    def probes(self) -> list[Row]:
        """Empty unless the run was audited."""
        return self._rows(PROBES) if (self.folder / PROBES).exists() else []

    def set_probes(self, probes: list[Row]) -> None:
        table = pa.Table.from_pylist(probes, PROBE_SCHEMA)
        write_parquet(self.folder / PROBES, PROBE_SCHEMA, [table])

    def _rows(self, name: str) -> list[Row]:
        table = read_if_sound(self.folder / name)
        if table is None:
            raise CxrforgeError(
                f"{self.folder / name} is missing or damaged. Restore it from a copy."
            )
        rows: list[Row] = table.to_pylist()
        return rows

    def add(self, key: Key, given: Reply | str) -> None:
        reply = as_reply(given)
        entry = dict(zip(("conversation", "item_id", "sample"), key, strict=True))
        entry["reply"] = reply.text
        entry |= {k: v for k in REPLY_FACTS if (v := getattr(reply, k)) not in (None, ())}
        with self._lock, (self.folder / REPLIES).open("ab") as file:
            # The line break comes first, which closes a line that a kill cut short.
            file.write(b"\n" * self._ends_open + json.dumps(entry).encode() + b"\n")
            self._ends_open = False
            self.replies[key] = reply
            self.received.append(reply)

    def with_reading(self, item: Row, reply: Reply) -> Reply:
        """Raises MissingReplyError if the run's judge has yet to read a reply that needs it."""
        if not (self.description.get("judge") and needs_reading(item, reply)):
            return reply
        try:
            return replace(reply, reading=json.loads(self._reading(item, reply).read_bytes()))
        except (FileNotFoundError, ValueError):
            raise MissingReplyError from None

    def add_reading(self, item: Row, reply: Reply, reading: str) -> None:
        with self._lock, replacing(self._reading(item, reply)) as path:
            path.write_text(json.dumps(reading), encoding="utf-8")

    def take_readings(self, other: Path) -> None:
        """Another run's. Each is named for its judge, question and reply, so none can misfit."""
        if (other / READINGS).is_dir() and not other.samefile(self.folder):
            shutil.copytree(other / READINGS, self.folder / READINGS, dirs_exist_ok=True)

    def _reading(self, item: Row, reply: Reply) -> Path:
        return (
            self.folder / READINGS / f"{reading_key(self.description['judge'], item, reply)}.json"
        )

    def _read_replies(self) -> None:
        path = self.folder / REPLIES
        content = path.read_bytes() if path.exists() else b""
        self._ends_open = bool(content) and not content.endswith(b"\n")
        for line in content.splitlines():
            try:
                entry = json.loads(line)
                facts = {name: entry[name] for name in REPLY_FACTS if name in entry}
                facts["dropped"] = tuple(facts.get("dropped", ()))
                reply = Reply(str(entry["reply"]), **facts)
                self.replies[entry["conversation"], entry["item_id"], entry["sample"]] = reply
                self.received.append(reply)
            except (ValueError, KeyError, TypeError):
                # It was cut short, so that reply is asked for again.
                continue


def _describe(folder: Path, description: Row) -> None:
    with replacing(folder / RUN) as path:
        path.write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
