"""Protocol buffers in their three encodings: binary, text and JSON."""

import codecs
import json
import re
from typing import Any

from profdb.io.content import Content
from profdb.io.source import HEAD_BYTES, Source
from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.text import decode
from profdb.readers.shared.proto import message_class

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_JSON_START = re.compile(r'^[ \t]*+(?=\{\s*+["}])', re.MULTILINE)
_FIRST_FIELD = re.compile(r'(?:\s|#.*\n)*+(?:\{\s*"(\w+)"\s*:|(\w+)\s*[:{<])')


def opens_with(source: Source, names: str) -> bool:
    """Whether a text or JSON message starts with one of these fields, in either key spelling."""
    first = _FIRST_FIELD.match(source.head_text)
    return first is not None and _plain(first[1] or first[2]) in _plain(names).split()


def mentions(source: Source, name: str) -> bool:
    pattern = name.replace("_", "_?") + r'"?\s*[:{<]'
    return re.search(pattern, source.head_text, re.IGNORECASE) is not None


def parse(source: Source, name: str) -> Any:
    from google.protobuf import json_format, message, text_format

    parsed, content = message_class(name)(), source.read()
    if not source.head_text or _CONTROL.search(source.head_text, 0, 256):
        try:
            parsed.ParseFromString(content)
        except (message.DecodeError, UnicodeError) as error:
            raise undecodable(content, source) from error
        return parsed
    text = decode(content)
    try:
        if opening := _JSON_START.search(text):
            value, end = json.JSONDecoder().raw_decode(text, opening.end())
            # Lines of a log may stand around it, but a second message must not go unread.
            if _JSON_START.search(text[end:]) or text[end:].lstrip()[:1] in tuple(',}]"'):
                raise json.JSONDecodeError("More JSON follows the message", text, end)
            json_format.ParseDict(value, parsed, True, max_recursion_depth=limits.MESSAGE_DEPTH)
        else:
            text_format.Merge(text, parsed, allow_unknown_field=True)
    except json.JSONDecodeError as error:
        raise _bad_text(error.msg, error.lineno, text) from error
    except text_format.ParseError as error:
        raise _bad_text(str(error).rpartition("': ")[2], error.GetLine(), text) from error
    except json_format.ParseError as error:
        raise ReadError(f"is damaged: {str(error)[-200:]}") from error
    except RecursionError as error:
        raise ReadError(
            f"is nested deeper than the limit of {limits.MESSAGE_DEPTH} levels.", "too_deep"
        ) from error
    return parsed


def undecodable(content: Content, source: Source) -> ReadError:
    start = content[:HEAD_BYTES]
    # Text tools replace or re-encode a binary file's high bytes, or rewrite what they take for line ends.
    is_recoded = not start.isascii() and start.decode(errors="replace").encode().startswith(start[:-3])
    if is_recoded or start.startswith(codecs.BOM_UTF16_LE) or start.count(b"\n") == start.count(b"\r\n") > 8:
        return ReadError(
            "is corrupt: it was handled as text, which changed some bytes. Copy it again as binary."
        )
    if (opening := source.head_text.strip().partition("\n")[0][:60]) and not _CONTROL.search(
        source.head_text
    ):
        return ReadError(f"is no profile, but text that starts with {opening!r}. Fetch the file itself.")
    return ReadError(
        f"is cut short or damaged: its {source.size_bytes:,} bytes are no whole message. Copy it again."
    )


def optional(message: Any, name: str) -> Any:
    return getattr(message, name) if message.HasField(name) else None


def stated(message: Any) -> dict[str, Any]:
    """The scalar fields that are set, by name."""
    return {
        field.name: value for field, value in message.ListFields() if isinstance(value, str | int | float)
    }


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _bad_text(cause: str, line: int | None, text: str) -> ReadError:
    if line is None or line > text.rstrip().count("\n"):
        return ReadError(f"is cut short, or ends in something else: {cause[:200]}. Copy it again.", line=line)
    return ReadError(f"is damaged: {cause[:200]}.".replace("..", "."), line=line)
