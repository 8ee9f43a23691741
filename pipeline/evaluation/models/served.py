"""A model behind an OpenAI-compatible address."""

import base64
from typing import Any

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
        if error.status_code in remedies:
            return CxrforgeError(
                f"{options.public_url} answered {error.status_code}. {remedies[error.status_code]}"
            )
        return RequestFailedError(
            error.message.replace(self._client.api_key, "***")[:MESSAGE_LENGTH]
        )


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
