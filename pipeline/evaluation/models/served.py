"""A model behind an OpenAI-compatible address."""

import base64
import os
import re
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from pipeline.common.errors import CxrforgeError
from pipeline.common.remote import openai_client
from pipeline.evaluation.models.protocol import (
    TEMPERATURE,
    TOP_P,
    Message,
    Query,
    RequestFailedError,
)
from pipeline.evaluation.options import Options
from pipeline.evaluation.reply import BLOCKED, Reply
from pipeline.tables.schema import Row

MESSAGE_LENGTH = 200
# The default limit on a reply is halved, as far as this, for a server that has no room for it.
FEWEST_TOKENS = 1024
REFUSED = (400, 413, 422)
FILTER_CODES = ("content_filter", "content_policy_violation")
TOO_MANY_IMAGES = re.compile(
    r"(at most|too many|more than|up to|maximum|exceed|limit|only (supports? )?(one|1|a single))"
    r"\D{0,30}\d*\D{0,12}image|multiple images|images?\b.{0,40}(exceed|limit|maximum)",
    re.IGNORECASE,
)
TOO_LONG = re.compile(
    r"context[ _](length|window|size)|max(imum)?[ _]model[ _]len|too long|too many tokens"
    r"|token count.{0,40}exceeds|max_new_tokens",
    re.IGNORECASE,
)


class ServedModel:
    def __init__(self, options: Options) -> None:
        self._options, self._length_key, self._limit = options, "max_tokens", options.token_limit
        self._refused: set[str] = set()
        self._client = openai_client(
            str(options.url), options.key_variable, options.timeout, options.retries
        )

    def __call__(self, query: Query) -> Reply:
        options, length_key, limit = self._options, self._length_key, self._limit
        sampling = {"temperature": TEMPERATURE, "top_p": TOP_P}
        wanted = sampling if options.samples > 1 else {"temperature": 0}
        dropped = tuple(name for name in wanted if name in self._refused)
        ours = {k: v for k, v in wanted.items() if k not in dropped and k not in options.extra}
        fields = ours | {length_key: limit} | options.extra
        messages: list[Any] = list(map(_message, query.messages))
        try:
            response = self._client.chat.completions.create(
                model=options.model,
                messages=messages,
                extra_body={name: value for name, value in fields.items() if value is not None},
            )
            return replace(_reply(response), max_tokens=limit, dropped=dropped)
        except openai.APIStatusError as error:
            # A filter's refusal would come again, so it stands as the model's reply.
            if error.code in FILTER_CODES:
                return Reply("", BLOCKED, max_tokens=limit, dropped=dropped)
            if error.status_code in REFUSED and self._adapt(error, fields, ours):
                return self(query)
            raise self._lasting_refusal(error, query) or self._failure(error) from None
        except openai.OpenAIError as error:
            raise RequestFailedError(str(error)) from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise RequestFailedError("the server's response held no message") from None

    def _adapt(self, error: openai.APIStatusError, sent: Row, ours: Row) -> bool:
        """Changes what the server objects to, if the user did not choose it."""
        reason = f"{error.param or ''} {_reason(error.body)}"
        limit = sent.get("max_tokens") or sent["max_completion_tokens"]
        too_long = TOO_LONG.search(reason) or "too large" in reason
        # Of a pair that may not go together, temperature matters more.
        if refused := [
            name for name in ("top_p", "temperature") if name in ours and name in reason
        ]:
            self._refused.add(refused[0])
        elif "max_tokens" in sent and "max_completion_tokens" in reason and not too_long:
            self._length_key = "max_completion_tokens"
        elif (
            (TOO_LONG.search(reason) or re.search("max_(completion_)?tokens", reason))
            and self._options.max_tokens is None
            and limit > FEWEST_TOKENS
        ):
            self._limit = min(self._limit, limit // 2)
        else:
            return False
        return True

    def _lasting_refusal(self, error: openai.APIStatusError, query: Query) -> CxrforgeError | None:
        """To go on would lose only the long conversations, in which the model is doing well."""
        if error.status_code not in (*REFUSED, 500):
            return None
        reason = f"{_reason(error.body)} {error.code or ''}"
        images = sum(len(message.images) for message in query.messages)
        if TOO_LONG.search(reason):
            remedy = (
                "Raise its context length (vLLM: --max-model-len) or lower --max-tokens, and run "
                "the command again. Or send less, with --max-images or --image-size and another "
                "--out."
            )
        elif error.status_code == 413 or (images and TOO_MANY_IMAGES.search(reason)):
            remedy = (
                "Raise its limit (vLLM: --limit-mm-per-prompt) and run the command again. Or send "
                "less, with --max-images or --image-size and another --out."
            )
        elif error.status_code == 500:
            return None
        elif re.search("max_(completion_)?tokens", reason):
            remedy = "Lower --max-tokens."
        elif named := [name for name in self._options.extra if name in reason]:
            remedy = f"Correct '{named[0]}' in --extra."
        else:
            return None
        return CxrforgeError(
            f"{self._options.public_url} refused a request with {images} images "
            f'("{self._fit_to_show(_reason(error.body))}"). The run has stopped, since scores '
            f"without such requests would mislead. {remedy}"
        )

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


def _reply(response: Any) -> Reply:
    choice = response.choices[0]
    reason = choice.finish_reason and str(choice.finish_reason)
    # A filter's reason may have its category after it, and then there may be no message.
    if reason and reason.startswith(BLOCKED):
        reason, text = BLOCKED, _as_text(choice.message and choice.message.content)
    else:
        text = _as_text(choice.message.content) or choice.message.refusal or ""
    counts = [getattr(response.usage, f"{part}_tokens", None) for part in ("prompt", "completion")]
    asked, written = (count if isinstance(count, int) else None for count in counts)
    return Reply(text, reason, asked, written)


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
