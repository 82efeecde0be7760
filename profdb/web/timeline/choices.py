"""What a timeline's URL can choose."""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from profdb.model.errors import ProfdbError

_LONGEST_PS = 2**61
Time = Annotated[int, msgspec.Meta(gt=-_LONGEST_PS, lt=_LONGEST_PS)]


class Choices(msgspec.Struct, frozen=True, kw_only=True):
    """Without a step, a typical one is shown. Times count from the start of that step."""

    run: str
    # Another run, whose typical step stands above this one's.
    base: str | None = None
    host: str | None = None
    device: str | None = None
    source: str | None = None
    step: Time | None = None
    # Which kind of step is typical.
    kind: str | None = None
    ranks: Literal["all"] | None = None
    # A `match` of the view `collective_waits`.
    collective: Time | None = None
    tracks: Literal["all"] | None = None
    since: Time | None = None
    until: Time | None = None
    pixels: Annotated[int, msgspec.Meta(ge=10, le=10_000)] = 1300
    # A regular expression, in which case does not matter.
    pattern: str | None = None
    # A finding's kind, a part of a step, or `name`; and the name that goes with it.
    example: str | None = None
    name: str = ""
    # An event's id.
    event: Time | None = None


def choices_in(asked: Mapping[str, str]) -> Choices:
    try:
        return msgspec.convert(asked, Choices, strict=False)
    except msgspec.ValidationError as error:
        raise ProfdbError(f"This is no address of a timeline. {error}.") from error
