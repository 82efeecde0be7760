"""The markers with which inference servers state each step and its batch."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

PREFILL, DECODE, MIXED, DRAFT = "prefill", "decode", "mixed", "draft"
TRAIN, FORWARD = "train", "forward"


class Batch(NamedTuple):
    """What a step works on. None is unknown."""

    kind: str | None = None
    requests: int | None = None
    tokens: int | None = None
    prefill_tokens: int | None = None
    # The pairs of a query and a key that attention scores, without those that a causal mask hides.
    attended_pairs: float | None = None

    def completed_by(self, other: "Batch") -> "Batch":
        return Batch(*(theirs if own is None else own for own, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]


def _of_phases(prefills: int, prefill_tokens: int | None, decodes: int, decode_tokens: int) -> Batch:
    kind = MIXED if prefills and decodes else PREFILL if prefills else DECODE if decodes else None
    prefill_tokens = prefill_tokens if prefills else 0
    tokens = None if prefill_tokens is None else prefill_tokens + decode_tokens
    return Batch(kind, prefills + decodes, tokens, prefill_tokens)


def _vllm_detailed(found: re.Match[str]) -> Batch:
    prefills, queries, _, squares, pairs, decodes, decode_queries, _, _, decode_pairs = map(
        int, found.groups()
    )
    batch = _of_phases(prefills, queries, decodes, decode_queries)
    return batch._replace(attended_pairs=pairs - squares / 2 + decode_pairs)


def _vllm(found: re.Match[str]) -> Batch:
    return _of_phases(*map(int, found.groups()))


def _old_vllm(found: re.Match[str]) -> Batch:
    return _of_phases(int(found[1]), None, int(found[2]), int(found[2]))


def _tensorrt_llm(found: re.Match[str]) -> Batch:
    counts = {name: int(number) for number, name in re.findall(r"(\d{1,12}) (\w+ \w+)", found[1])}
    decodes = counts.get("gen reqs", 0)
    return _of_phases(
        counts.get("ctx reqs", 0), counts.get("ctx tokens"), decodes, counts.get("gen tokens", decodes)
    )


def _with_mode(found: re.Match[str]) -> Batch:
    """SGLang and ATOM name a mode, and then list counts."""
    mode = found[1].lower()
    counts = {name: int(number) for name, number in re.findall(r"(\w+)=(\d{1,15})", found[2])}
    kind = DRAFT if mode.startswith("draft") else _MODES.get(mode)
    requests = counts.get("bs")
    tokens = counts.get("toks", counts.get("tok", requests if mode == "decode" else None))
    prefill_tokens = tokens if kind == PREFILL else counts.get("c_sq") if kind == MIXED else 0
    pairs = counts.get("c_sqsk", 0) - counts.get("c_sqsq", 0) / 2 + counts.get("g_sqsk", 0)
    return Batch(kind, requests, tokens, prefill_tokens, pairs or None)


_MODES = {
    **dict.fromkeys(("extend", "prefill", "split_prefill"), PREFILL),
    **dict.fromkeys(("decode", "target_verify"), DECODE),
    "mixed": MIXED,
}
_NUMBER = r"(\d{1,15})"
_SUMS = rf"{_NUMBER}\(sq{_NUMBER}sk{_NUMBER}sqsq{_NUMBER}sqsk{_NUMBER}\)"
_MARKERS: dict[str, Callable[[re.Match[str]], Batch]] = {
    rf"execute_(?:\d+_)?context_{_SUMS}_generation_{_SUMS}": _vllm_detailed,
    rf"execute_(?:\d+_)?context_{_NUMBER}\({_NUMBER}\)_generation_{_NUMBER}\({_NUMBER}\)": _vllm,
    rf"execute_new_{_NUMBER}_cached_{_NUMBER}": _old_vllm,
    r"\[Executor] _forward_step(?: \d+)?: (.*reqs.*)": _tensorrt_llm,
    r"step\[([A-Za-z][\w]*) (bs=.*)]": _with_mode,
    r"(prefill|decode)\[(bs=.*)]": _with_mode,
}


@lru_cache(2**14)
def batch_of(marker: str) -> Batch | None:
    """None for any other annotation. A step without requests has no kind."""
    for pattern, parse in _MARKERS.items():
        if found := re.fullmatch(pattern, marker[:500]):
            return parse(found)
    return None


def kind_in_name(file_name: str) -> str | None:
    """Older versions of SGLang mark no steps, and write a file for each phase."""
    found = re.search(r"-(EXTEND|DECODE)\b", file_name)
    return _MODES[found[1].lower()] if found else None


def captured_size(annotation: str) -> int | None:
    """The batch that the graphs in a range such as `capture_32_FULL` are captured for."""
    found = re.fullmatch(r"capture_(\d{1,9})_\w+", annotation)
    return int(found[1]) if found else None
