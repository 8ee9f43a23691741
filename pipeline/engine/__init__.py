"""Runs the stages over a source, shard by shard, doing only the work that is out of date."""

from pipeline.engine.job import Build, run_build
from pipeline.engine.summary import Summary

__all__ = ["Build", "Summary", "run_build"]
