"""Puts a model through an exam, and scores it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.common.remote import is_local
from pipeline.evaluation.asking import Asker
from pipeline.evaluation.audit.probes import probes_to_ask, with_probes
from pipeline.evaluation.carry_over import EarlierRun
from pipeline.evaluation.exam import open_exam
from pipeline.evaluation.models import (
    BUILT_IN,
    for_function,
    needs_images,
    open_model,
    with_address,
)
from pipeline.evaluation.models.function import FunctionModel, Turn
from pipeline.evaluation.needs import needs_of, needs_text
from pipeline.evaluation.options import Options
from pipeline.evaluation.protocol import ForEach, ask_every_turn, converse
from pipeline.evaluation.scoring import Scores, score
from pipeline.evaluation.store import RunFolder
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row


def evaluate(
    origin: Path,
    out: Path,
    options: Options,
    on_reply: Callable[[int], None] = lambda _: None,
    *,
    function: Callable[[Turn], str] | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Scores:
    """With `function` as the model, `options.model` is only the run's name."""
    options = for_function(options) if function else with_address(options)
    with_images = not options.blind if function else needs_images(options)
    exam = open_exam(origin, options, with_images)
    if (
        options.url
        and exam.restricted
        and not (is_local(options.url) or options.blind or options.allow_remote)
    ):
        raise UsageError(
            f"{origin} shows films of a credentialed source, and {options.public_url} is not this "
            "machine. If the source's terms allow sending them there, add --allow-remote."
        )
    judging = options.for_judge()
    if judging and exam.restricted and not (is_local(str(judging.url)) or options.allow_remote):
        raise UsageError(
            f"The judge would be sent replies about a credentialed source, and "
            f"{judging.public_url} is not this machine. If its terms allow, add --allow-remote."
        )
    if origin.is_dir() and out.resolve().is_relative_to(origin.resolve()):
        raise UsageError(f"{out} is inside the release, which must not change. Give another --out.")
    probes: list[Row] = []
    if options.audit:
        if options.blind or origin.is_file():
            raise UsageError("--audit alters a release's films. Name a release, without --blind.")
        exam, probes = with_probes(exam, StoredRelease(origin, options.source), options)
    earlier = EarlierRun(options.carry_over, options) if options.carry_over else None
    if options.url or (with_images and options.model not in BUILT_IN):
        announce(needs_text(needs_of(exam.items, options, len(probes)), options))
    model = FunctionModel(function) if function else open_model(options, exam.rules)
    judge = open_model(judging, exam.rules) if judging else None
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / ".lock", timeout=0).acquire()
    except filelock.Timeout:
        raise CxrforgeError(
            f"Another run is writing to {out}. Wait for it, or use another --out."
        ) from None
    with lock, ThreadPoolExecutor(options.concurrency) as pool:
        run = RunFolder.start_or_resume(out, exam, options)
        if probes:
            run.set_probes(probes)
        if earlier:
            run.take_readings(earlier.folder)
        asker = Asker(exam, model, judge, run, options, with_images, on_reply, announce, earlier)
        try:
            for_each: ForEach = pool.map if options.concurrency > 1 else map
            conversations = converse(exam.items, asker.replies, options.seed, for_each)
            ask_every_turn(probes_to_ask(conversations, probes), asker.replies, for_each)
        finally:
            asker.stopped.set()
        scores = score(out)
    scores.notes += exam.notes + [
        f"{count:,} requests failed: {why}" for why, count in asker.failures.most_common(3)
    ]
    return scores
