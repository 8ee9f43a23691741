"""The `sft` and `grpo` training sets, in the shapes that TRL's trainers take."""

import shutil
from pathlib import Path

import pyarrow as pa

from pipeline.release.exports import Format, Request
from pipeline.release.exports.training.dataset import write_dataset
from pipeline.release.exports.training.example import Example
from pipeline.tables.schema import REAL, TEXT, Row

REWARD = Path(__file__).with_name("reward.py")
MESSAGES = pa.list_(pa.struct([("role", TEXT), ("content", TEXT)]))


def _write_sft(request: Request, folder: Path) -> list[str]:
    def conversation(example: Example) -> Row:
        turns = {"user": example.prompt, "assistant": example.trace}
        return {"messages": [{"role": role, "content": text} for role, text in turns.items()]}

    return write_dataset(request, folder, pa.schema([("messages", MESSAGES)]), conversation)


def _write_grpo(request: Request, folder: Path) -> list[str]:
    def prompt(example: Example) -> Row:
        return {"prompt": [{"role": "user", "content": example.prompt}]} | example.key

    schema = pa.schema(
        [
            ("prompt", MESSAGES),
            ("answer", TEXT),
            ("values", pa.list_(REAL)),
            ("value_tolerance", REAL),
            ("landmark_names", pa.list_(TEXT)),
            ("landmarks", pa.list_(pa.list_(REAL))),
            ("landmark_tolerance", REAL),
        ]
    )
    lines = write_dataset(request, folder, schema, prompt)
    shutil.copyfile(REWARD, folder / REWARD.name)
    return [*lines, f"Give GRPOTrainer the function `reward` of {request.out / REWARD.name}."]


SFT, GRPO = Format("sft", _write_sft), Format("grpo", _write_grpo)
