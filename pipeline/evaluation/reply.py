"""What a model said, and what is known of how it came to say it."""

from dataclasses import dataclass

CUT_OFF, BLOCKED = "length", "content_filter"


@dataclass(frozen=True)
class Reply:
    text: str
    # As the server words it, such as stop, length or content_filter.
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    # The limit that the request was sent with.
    max_tokens: int | None = None
    # The request's parameters that the server refused, and that were left out.
    dropped: tuple[str, ...] = ()
    # With --max-images, a digest of the images that were sent.
    images_sent: str | None = None
    # A digest of the whole conversation that it answers, pictures included.
    request: str | None = None
    # The release of the run that first got it, if it was carried over.
    carried_from: str | None = None
    # What the language-model judge made of it, if the rules could not read it.
    reading: str | None = None


def as_reply(reply: Reply | str) -> Reply:
    return reply if isinstance(reply, Reply) else Reply(reply)


def lost_context(earlier: Reply, later: Reply) -> bool:
    """A turn's prompt holds the one before it, so a count that does not grow means a loss."""
    # A turn that was asked again under a higher limit has another history.
    comparable = (earlier.max_tokens, earlier.images_sent) == (later.max_tokens, later.images_sent)
    before, after = earlier.prompt_tokens, later.prompt_tokens
    return bool(comparable and before and after and after <= before)
