"""The models that can be evaluated."""

import importlib.util
import os

from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.evaluation.models.builtin import WITHOUT_IMAGES
from pipeline.evaluation.models.protocol import Model
from pipeline.evaluation.options import LOCAL_PREFIX, Options
from pipeline.tables.schema import Row

MEASURER = "measurer"
BUILT_IN = (*WITHOUT_IMAGES, MEASURER)


def with_address(options: Options) -> Options:
    """The environment's address counts only for a name that could be a served model's."""
    if options.url or options.model in BUILT_IN or options.model.startswith(LOCAL_PREFIX):
        return options
    if not (url := os.environ.get("OPENAI_BASE_URL")):
        raise UsageError(
            f"'{options.model}' is not built in ({', '.join(BUILT_IN)}). For a served model "
            f"add --url, such as http://localhost:8000/v1. For a local one write "
            f"{LOCAL_PREFIX}{options.model}."
        )
    return options.model_copy(update={"url": url})


def for_function(options: Options) -> Options:
    """A function is called on the caller's thread, unless `concurrency` was given."""
    if options.url or options.likelihood or options.extra or options.system:
        raise UsageError("A function as the model takes no url, likelihood, extra or system.")
    if "concurrency" in options.model_fields_set:
        return options
    return options.model_copy(update={"concurrency": 1})


def needs_images(options: Options) -> bool:
    return not options.blind and bool(options.url or options.model not in WITHOUT_IMAGES)


def open_model(options: Options, rules: Row) -> Model:
    """`rules` are the release's, whose thresholds the measuring baseline goes by."""
    is_local = options.is_in_process
    if options.extra and not options.url:
        raise UsageError("--extra adds fields to a served model's requests. Add --url.")
    if options.likelihood and (not is_local or options.samples > 1):
        raise UsageError(f"--likelihood needs a local model ({LOCAL_PREFIX}NAME) and one sample.")
    if options.url:
        from pipeline.evaluation.models.served import ServedModel

        return ServedModel(options)
    if is_local:
        if importlib.util.find_spec("torch") is None:
            raise CxrforgeError('Local models need PyTorch. Install "cxrforge[local]".')
        from pipeline.evaluation.models.local import LocalModel

        return LocalModel(options.model.removeprefix(LOCAL_PREFIX), options)
    if options.model == MEASURER:
        if not rules:
            raise UsageError(f"{MEASURER} goes by a release's thresholds. Name a release.")
        from pipeline.evaluation.models.measurer import Measurer

        return Measurer(rules)
    return WITHOUT_IMAGES[options.model]
