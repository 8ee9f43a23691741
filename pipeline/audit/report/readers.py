"""What the page says of readers: their verdicts, and how far they agree."""

from collections import Counter

from pipeline.audit import words
from pipeline.audit.built import Built
from pipeline.qc.tokens import tokens
from pipeline.readings.agreement import acceptance, agreement
from pipeline.readings.store import Store
from pipeline.readings.verdict import UNNAMED
from pipeline.tables.schema import SCHEMAS, Row

MOST_SHOWN, MOST_TO_TAKE_BACK = 300, 2000


def stored_reviews(built: Built) -> list[Row]:
    """The `reviews` table, with rejections first and then the newest."""
    rows = built.tables.read("reviews").to_pylist() if built.has("reviews") else []
    rows = [row if row.get("reader") else _from_before_names(row) for row in rows]
    rows.sort(key=lambda row: (row["verdict"] == "reject", row["time"] or ""), reverse=True)
    return rows


def readers_section(built: Built, reviews: list[Row]) -> Row:
    counts = Counter(
        (row["reader"], row["kind"], "lapsed" if row["lapsed"] else row["verdict"])
        for row in reviews
    )
    outcomes = {(row["task"], row["image_id"]): row["outcome"] for row in reviews}
    return {
        "names": [
            {"name": name, "kind": kind}
            | {what: counts[name, kind, what] for what in ("accept", "reject", "lapsed")}
            for name, kind in sorted({key[:2] for key in counts})
        ],
        "outcomes": Counter(outcomes.values()),
        "acceptance": acceptance(reviews),
        "agreement": agreement(reviews, Store(built.folder).corrections()),
        "verdicts": reviews[:MOST_SHOWN],
        "verdict_count": len(reviews),
    }


def standing_verdicts(built: Built, reviews: list[Row]) -> list[Row]:
    """People's, with the tokens by which the page can take them back."""
    rows = [r for r in reviews if r["kind"] == "person" and not r["lapsed"]][:MOST_TO_TAKE_BACK]
    named = tokens(built.tables, ((row["task"], row["image_id"]) for row in rows)) if rows else {}
    columns = ("case_id", "task", "image_id", "verdict", "reader", "time", "note")
    return [
        {column: row[column] or "" for column in columns}
        | {"token": token, "name": words.title(row["task"])}
        for row in rows
        if (token := named.get((row["task"], row["image_id"])))
    ]


def _from_before_names(row: Row) -> Row:
    """A row of a build that kept one verdict for each case, and no reader."""
    outcome = None if row["lapsed"] else "verified" if row["verdict"] == "accept" else "rejected"
    known = {"reader": UNNAMED, "kind": "person", "outcome": outcome}
    return dict.fromkeys(SCHEMAS["reviews"].names) | row | known
