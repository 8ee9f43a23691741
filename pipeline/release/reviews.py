"""Where verdicts were read before `pipeline.readings`."""

from pipeline.qc.tokens import tokens
from pipeline.readings.agreement import acceptance
from pipeline.readings.files import keep
from pipeline.readings.table import read_reviews

__all__ = ["acceptance", "keep", "read_reviews", "tokens"]
