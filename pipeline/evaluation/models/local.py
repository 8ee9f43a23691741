"""A Hugging Face vision-language model in this process."""

import io
import threading
from string import ascii_uppercase
from typing import Any

import torch
from PIL import Image

from pipeline.common.errors import CxrforgeError
from pipeline.evaluation.judge.verdict import takes_several
from pipeline.evaluation.models.protocol import TEMPERATURE, TOP_P, Query
from pipeline.evaluation.options import Options
from pipeline.evaluation.reply import CUT_OFF, Reply
from pipeline.segmentation.device import best_device

ANSWER_START = " Answer:"
# Where several options may be right, each that is at least this share as likely as the best.
ALSO_CHOSEN = 0.5


class LocalModel:
    def __init__(self, name: str, options: Options) -> None:
        try:
            import transformers
        except ImportError:
            raise CxrforgeError(
                'Local models need transformers. Install "cxrforge[local]".'
            ) from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._options, self._device, self._lock = options, best_device(), threading.Lock()
        precision = torch.float32 if self._device.type == "cpu" else "auto"
        try:
            self._processor = transformers.AutoProcessor.from_pretrained(
                name, trust_remote_code=False
            )
            self._network = transformers.AutoModelForImageTextToText.from_pretrained(
                name, dtype=precision, trust_remote_code=False, use_safetensors=True
            )
        except (OSError, ValueError, ImportError) as error:
            raise CxrforgeError(
                f"'{name}' does not load ({str(error).strip().splitlines()[0]}). Name a "
                "vision-language model with safetensors weights, on the hub or in a folder."
            ) from None
        self._network.to(self._device).eval()
        # Tiling multiplies the work seventeenfold, which a CPU cannot afford.
        if self._device.type == "cpu" and hasattr(
            self._processor.image_processor, "do_image_splitting"
        ):
            self._processor.image_processor.do_image_splitting = False

    def __call__(self, query: Query) -> Reply | str:
        by_likelihood = self._options.likelihood and bool(query.item["options"])
        with self._lock, torch.inference_mode():
            try:
                inputs = self._inputs(query, ANSWER_START if by_likelihood else "")
                return (
                    self._likeliest(query, inputs)
                    if by_likelihood
                    else self._generated(query, inputs)
                )
            except torch.OutOfMemoryError:
                # Only long conversations would go missing, and those are the ones going well.
                raise CxrforgeError(
                    "The device ran out of memory. Free some and run the command again, or use "
                    "--max-images or --image-size with another --out."
                ) from None

    def _inputs(self, query: Query, reply_start: str) -> Any:
        messages = [
            {
                "role": m.role,
                "content": [
                    *({"type": "image"} for _ in m.images),
                    {"type": "text", "text": m.text},
                ],
            }
            for m in query.messages
        ]
        text = self._processor.apply_chat_template(messages, add_generation_prompt=True)
        images = [
            Image.open(io.BytesIO(image)).convert("RGB")
            for m in query.messages
            for image in m.images
        ]
        inputs = self._processor(
            text=text + reply_start, images=images or None, return_tensors="pt"
        )
        return inputs.to(self._device, self._network.dtype)

    def _generated(self, query: Query, inputs: Any) -> Reply:
        sampling = {"temperature": TEMPERATURE, "top_p": TOP_P} if self._options.samples > 1 else {}
        torch.manual_seed(query.seed)
        limit, asked = self._options.token_limit, inputs["input_ids"].shape[1]
        tokens = self._network.generate(
            **inputs, max_new_tokens=limit, do_sample=bool(sampling), **sampling
        )[0, asked:]
        text = str(self._processor.decode(tokens, skip_special_tokens=True)).strip()
        return Reply(text, CUT_OFF if len(tokens) >= limit else "stop", asked, len(tokens), limit)

    def _likeliest(self, query: Query, inputs: Any) -> str:
        letters = ascii_uppercase[: len(query.item["options"])]
        ids = [
            self._processor.tokenizer.encode(f" {a}", add_special_tokens=False)[-1] for a in letters
        ]
        shares = (
            self._network(**inputs, logits_to_keep=1).logits[0, -1, ids].float().softmax(0).tolist()
        )
        best = max(shares)
        chosen = [
            a for a, share in zip(letters, shares, strict=True) if share >= ALSO_CHOSEN * best
        ]
        answer = ", ".join(chosen) if takes_several(query.item) else letters[shares.index(best)]
        return f"Answer: {answer}\nConfidence: {best:.3f}"
