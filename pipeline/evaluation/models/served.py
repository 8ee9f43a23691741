"""A model behind an OpenAI-compatible address."""

import base64
import os
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from pipeline.errors import CxrforgeError
from pipeline.evaluation.models.protocol import (
    TEMPERATURE,
    TOP_P,
    Message,
    Query,
    RequestFailedError,
)
from pipeline.evaluation.options import Options
from pipeline.remote import openai_client

MESSAGE_LENGTH = 200


class ServedModel:
    def __init__(self, options: Options) -> None:
        self._options, self._length_key = options, "max_tokens"
        self._client = openai_client(
            str(options.url), options.key_variable, options.timeout, options.retries
        )

    def __call__(self, query: Query) -> str:
        options, length_key = self._options, self._length_key
        decoding = (
            {"temperature": TEMPERATURE, "top_p": TOP_P}
            if options.samples > 1
            else {"temperature": 0}
        )
        request: dict[str, Any] = {
            "messages": list(map(_message, query.messages)),
            length_key: options.max_tokens,
        }
        try:
            response = self._client.chat.completions.create(
                model=options.model, **request | decoding
            )
            message = response.choices[0].message
            return _as_text(message.content) or message.refusal or ""
        except openai.APIStatusError as error:
            if length_key == "max_tokens" and "max_completion_tokens" in error.message:
                self._length_key = "max_completion_tokens"
                return self(query)
            # A filter's refusal would come again, so it stands as the model's reply.
            if error.code in ("content_filter", "content_policy_violation"):
                return ""
            raise self._failure(error) from None
        except openai.OpenAIError as error:
            raise RequestFailedError(str(error)) from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise RequestFailedError("the server's response held no message") from None

    def _failure(self, error: openai.APIStatusError) -> Exception:
        options = self._options
        remedies = {
            401: f"Put the right key in {options.key_variable}.",
            403: f"Check what the key in {options.key_variable} may use.",
            404: "Check --model, and that --url ends as the server wants, often in /v1.",
        }
        if error.status_code not in remedies:
            return RequestFailedError(self._fit_to_show(error.message))
        # A refusal of the key often quotes part of it, which could not be found to hide.
        reason = self._fit_to_show(_reason(error.body)) if error.status_code == 404 else ""
        said = f' ("{reason}")' if reason else ""
        return CxrforgeError(
            f"{options.public_url} answered {error.status_code}{said}. "
            f"{remedies[error.status_code]}"
        )

    def _fit_to_show(self, text: str) -> str:
        """One short line, without the key or what the address carries, which a server may echo."""
        url = urlsplit(str(self._options.url))
        secrets = [os.environ.get(self._options.key_variable), url.password]
        secrets += [value for _, value in parse_qsl(url.query)]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        text = re.sub(r"(\bBearer |\bBasic |\?(?=[\w-]+=))[^\s'\"]+", r"\1***", text)
        return " ".join("".join(c if c.isprintable() else " " for c in text).split())[
            :MESSAGE_LENGTH
        ]


def _reason(body: object) -> str:
    """The SDK has already taken the body's `error`, if it had one."""
    if isinstance(body, dict):
        body = body.get("message") or body.get("detail") or body
    return str(body or "")


def _message(message: Message) -> dict[str, Any]:
    images = [
        {
            "type": "image_url",
            "image_url": {"url": f"data:image/jpeg;base64,{base64.b64encode(image).decode()}"},
        }
        for image in message.images
    ]
    # Some servers refuse a history with an empty turn.
    text = message.text or "(no reply)"
    return {
        "role": message.role,
        "content": [*images, {"type": "text", "text": text}] if images else text,
    }


def _as_text(content: str | list[dict[str, str]] | None) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return "" if content is None else str(content)
