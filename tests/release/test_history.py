"""`prune`, the sharing of files, and what `diff` says of keys."""

import hashlib
import json
from types import SimpleNamespace

import filelock
import pytest
from typer.testing import CliRunner

from flows.cli.main import app
from pipeline.release.key_changes import Keys, key_change
from pipeline.release.sharing import share_files
from pipeline.release.writer import stored_releases


def store(out, version, named=False, **files):
    folder = out / "releases" / version
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    manifest = {
        "format_version": 1,
        "version": version,
        "sequence": len(list(folder.parent.iterdir())),
        "source": {"path": "."},
        "settings": {"release": {"version": version if named else None}},
        "checksums": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def test_prune_never_touches_a_named_release(tmp_path):
    store(tmp_path, "1.0.0")
    store(tmp_path, "paper", named=True)
    store(tmp_path, "1.1.0", named=True)
    store(tmp_path, "1.2.0").rename(tmp_path / "releases/thesis")
    (tmp_path / "releases/stable").symlink_to(store(tmp_path, "1.3.0"))
    for version in ("1.9.0", "1.10.0", "1.11.0"):
        store(tmp_path, version)
    (tmp_path / "releases/notes").mkdir()

    def prune(*flags):
        result = CliRunner().invoke(app, ["prune", str(tmp_path), "--keep", *flags])
        return result, {path.name for path in (tmp_path / "releases").iterdir()}

    result, everything = prune("2", "--dry-run")
    assert "Would remove 1.0.0, 1.9.0." in result.output
    assert prune("0")[0].exit_code == 2
    with filelock.FileLock(tmp_path / ".cxrforge/lock"):
        assert "A build is writing" in prune("2")[0].output
    assert everything - prune("2")[1] == {"1.0.0", "1.9.0"}


def test_a_damaged_or_different_file_is_not_shared(tmp_path):
    old = store(tmp_path, "1.0.0", a=b"a", b=b"b", c=b"c")
    newer = store(tmp_path, "2.0.0", a=b"a")
    (newer / "a").write_bytes(b"damaged")
    wanted = {"a": None, "b": "another checksum", "d": None}
    assert share_files(tmp_path / "new", wanted, stored_releases(tmp_path)[::-1]) == {"b", "d"}
    assert (tmp_path / "new/a").samefile(old / "a")


def keys(*rounds, value=0.45):
    """Each round is its options, its key and its pictures, which are named for what they show."""
    shared = {"case_id": "c", "path": "path1", "stage": "2", "answer_boxes": []}
    shared["variant"] = "two-round" if len(rounds) > 1 else "basic"
    shared["evidence"] = json.dumps([{"table": "findings", "value": value}])
    items = [
        shared | {"item_id": str(at), "options": options, "answer": [letter], "images": shown}
        for at, (options, letter, *shown) in enumerate(rounds)
    ]
    pictures = {name: {"name": name} for item in items for name in item["images"]}
    return Keys(SimpleNamespace(items=items, pictures=pictures))


YES, NUMBERED = (["Yes", "No"], "A"), ["1st", "2nd", "3rd"]
HEART = (NUMBERED, "A", "heart", "ribs", "aorta")
LOW = (["0.49 or less", "0.50 or more"], "A")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (keys(YES), keys((["Yes", "No"], "B")), ("re-keyed", "A: Yes", "B: No", "changed")),
        (keys(YES), keys((["No", "Yes"], "A")), ("re-keyed", "A: Yes", "A: No", "changed")),
        (keys(YES), keys((["No", "Yes"], "B")), ("reshuffled", "A: Yes", "B: Yes", "same")),
        (keys(YES), keys((["Yes", "Maybe"], "A")), ("altered", "A: Yes", "A: Yes", "same")),
        (
            keys(HEART),
            keys((NUMBERED, "C", "aorta", "ribs", "heart")),
            ("reshuffled", "A: heart", "C: heart", "same"),
        ),
        (
            keys(HEART),
            keys((NUMBERED, "A", "ribs", "heart", "aorta")),
            ("re-keyed", "A: heart", "A: ribs", "changed"),
        ),
        (
            keys(YES),
            keys((["No", "Need new options"], "B"), YES),
            ("reshuffled", "A: Yes", "B: Need new options", "same"),
        ),
        (
            keys(LOW),
            keys((["0.51 or less", "0.52 or more"], "A")),
            ("re-keyed", "A: 0.49 or less", "A: 0.51 or less", "same"),
        ),
        (
            keys(LOW),
            keys((["0.51 or less", "0.52 or more"], "B"), value=0.6),
            ("re-keyed", "A: 0.49 or less", "B: 0.52 or more", "changed"),
        ),
    ],
)
def test_diff_tells_shuffled_options_from_a_changed_truth(old, new, expected):
    assert tuple(key_change("0", old, new).values()) == expected
