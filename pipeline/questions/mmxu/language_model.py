"""The optional step in which a language model rewords questions, or checks what was read."""

import json
import logging
import re
from functools import cached_property
from typing import TYPE_CHECKING

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest
from pipeline.common.remote import is_local, openai_client, without_secrets
from pipeline.questions.mmxu.candidate import Comparison
from pipeline.questions.mmxu.items import words_for
from pipeline.questions.mmxu.wording import wording
from pipeline.questions.suite import Material
from pipeline.questions.templating import fill
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.files import replacing
from pipeline.tables.schema import Row

if TYPE_CHECKING:
    from openai import OpenAI

TIMEOUT_SECONDS, RETRIES = 120, 4
MAX_QUESTION_LENGTH = 500
NUMBER = re.compile(r"\d+(?:\.\d+)?")
HINTS = re.compile(
    r"improv|wors|resolv|\bnew\b|stable|unchanged|wider|narrower|larger|smaller|(in|de)creas", re.I
)


class Reviewer:
    """Does nothing unless `release.language_model` is set."""

    def __init__(self, material: Material) -> None:
        self._material, self._settings = material, material.settings.language_model
        self._cache = material.tables.build_folder / BUILD_MARKER / "language_model"
        # The request's parameters that the server refused.
        self.dropped: list[str] = []

    def objection(self, case: Comparison) -> str | None:
        if not (self._settings and self._settings.check and case.sentence):
            return None
        url = self._settings.url
        if self._material.restricted and not is_local(url) and not self._settings.allow_remote:
            raise CxrforgeError(
                f"The source is credentialed, and checking would send its reports to "
                f"{without_secrets(url)}. If its terms allow that, set "
                "release.language_model.allow_remote = true."
            )
        values = words_for(case, self._material) | {
            "sentence": case.sentence,
            "change": case.change,
        }
        agrees = re.match(r"\W*yes\b", self._ask(fill(wording().check, **values)), re.IGNORECASE)
        return None if agrees else "the language model did not confirm it"

    def reworded(self, item: Row) -> Row:
        """A rewording that loses the subject or a number, or hints at an answer, is dropped."""
        if not (self._settings and self._settings.reword):
            return item
        pair, _, original = item["question"].partition(". ")
        named = item["region"], item["finding"] if item["basis"] != "measurement" else None
        kept = [words for words in named if words]
        prompt = fill(
            wording().reword, question=original, kept=" and ".join(f"'{w}'" for w in kept)
        )
        reply = " ".join(self._ask(prompt).split()).strip('"')
        sound = (
            all(words in reply.lower() for words in kept)
            and NUMBER.findall(reply) == NUMBER.findall(original)
            and len(reply) <= MAX_QUESTION_LENGTH
            and not HINTS.search(reply)
        )
        return item | {"question": f"{pair}. {reply}"} if sound else item

    def _ask(self, prompt: str) -> str:
        from openai import OpenAIError

        assert self._settings
        url = without_secrets(self._settings.url)
        path = self._cache / f"{digest(url, self._settings.model, prompt)}.json"
        if path.exists():
            stored = json.loads(path.read_bytes())
            if not isinstance(stored, dict):
                return str(stored)
            self.dropped = self.dropped or stored["dropped"]
            return str(stored["reply"])
        try:
            reply = self._request(prompt)
        except (OpenAIError, AttributeError, IndexError, TypeError, ValueError) as error:
            raise CxrforgeError(
                f"The language model at {url} did not answer ({type(error).__name__}). Check "
                "release.language_model, or remove it. Its earlier replies are kept."
            ) from None
        with replacing(path) as partial:
            partial.write_text(json.dumps({"reply": reply, "dropped": self.dropped}))
        return reply

    def _request(self, prompt: str) -> str:
        from openai import APIStatusError

        assert self._settings
        try:
            response = self._client.chat.completions.create(
                model=self._settings.model,
                messages=[{"role": "user", "content": prompt}],
                extra_body={} if self.dropped else {"temperature": 0},
            )
        except APIStatusError as error:
            refused = error.status_code in (400, 422) and "temperature" in error.message
            if self.dropped or not refused:
                raise
            self.dropped = ["temperature"]
            logging.getLogger(__name__).warning(
                "The language model refused temperature, so its own default is used."
            )
            return self._request(prompt)
        return response.choices[0].message.content or ""

    @cached_property
    def _client(self) -> "OpenAI":
        assert self._settings
        return openai_client(
            self._settings.url, self._settings.api_key_variable, TIMEOUT_SECONDS, RETRIES
        )
