"""The judgement of `ab`: the timing says how much, and the profiles say why."""

from dataclasses import replace

from profdb.compare.causes.cause import REST, SPEED, Cause
from profdb.compare.causes.names import EVERYTHING
from profdb.compare.comparison import Comparison
from profdb.compare.gate.timed_verdict import timed_verdict
from profdb.compare.gate.verdict import FASTER, SAME, SLOWER, UNKNOWN, verdict_of
from profdb.compare.show import sentences
from profdb.compare.show.changed_lines import changed_line_notes
from profdb.compare.show.figures import figures_of
from profdb.compare.show.judgement import Judgement
from profdb.compare.thresholds import MOST, NOTABLE
from profdb.compare.timing.paired import CONFIDENCE, Timing
from profdb.model.text import count
from profdb.model.units import change_text, percent_text, time_text

_DIRECTIONS = {SLOWER: 1, FASTER: -1}


def work_change(comparison: Comparison) -> float:
    """What the changed work adds to a step, as a part of it; or 0 if that is too little to count."""
    if comparison.obstacle:
        return 0
    of_work = [cause for cause in comparison.causes if cause.is_of_work]
    verdict = verdict_of(of_work, comparison.work.usual_whole, comparison.side, comparison.thresholds)
    return 0 if verdict.word == SAME else verdict.change


def samples_change(comparison: Comparison) -> float:
    """The factor by which the samples in a step changed."""
    return 1 if comparison.obstacle else comparison.verdict.samples


def timed_judgement(
    comparison: Comparison, timing: Timing, base: str, new: str, is_interleaved: bool
) -> Judgement:
    """`base` and `new` are what people call the sides."""
    min_effect = comparison.thresholds.min_effect
    word = timed_verdict(timing, min_effect, work_change(comparison))
    figures = figures_of(comparison) | {
        "base_ps": round(timing.base_ps),
        "new_ps": round(timing.new_ps),
        "net_ps": round(timing.new_ps - timing.base_ps),
        "low_change": timing.low,
        "high_change": timing.high,
        "confidence": CONFIDENCE,
        "steps": timing.steps,
        "rounds": timing.rounds,
    }
    return Judgement(
        comparison,
        word,
        timing.change,
        _headline(comparison, timing, word, base, new),
        _causes(comparison, timing, word),
        _evidence(comparison, timing, word, is_interleaved),
        figures,
    )


def _headline(comparison: Comparison, timing: Timing, word: str, base: str, new: str) -> str:
    each = " for each sample" * (samples_change(comparison) != 1)
    times = f"{time_text(timing.base_ps)} → {time_text(timing.new_ps)} a step"
    measured = f"{change_text(timing.change)} ± {percent_text(timing.margin)}"
    if word == SAME:
        return f"{new} is as fast as {base}{each}: {times}, {measured}."
    if word == UNKNOWN:
        missed = [
            f"{name} of up to {percent_text(end)}"
            for name, end in (("a slowdown", timing.high), ("a gain", -timing.low))
            if end > 0
        ]
        return (
            f"It is unclear whether {new} is as fast as {base}{each}: {times}, "
            f"and {' or '.join(missed)} could have been missed."
        )
    if timing.low <= 0 <= timing.high:
        cost = percent_text(work_change(comparison))
        return f"{new} does {cost} more work than {base}{each}, and timed {times}, {measured}."
    return f"{new} is {_amount(timing)} {word} than {base}{each}: {times}."


def _amount(timing: Timing) -> str:
    factor, one_end, other_end = (
        (1 + change) ** (1 if timing.change > 0 else -1)
        for change in (timing.change, timing.low, timing.high)
    )
    if factor >= sentences.TIMES:
        return f"{factor:,.2f} ± {abs(one_end - other_end) / 2:,.2f} times"
    return f"{percent_text(abs(timing.change))} ± {percent_text(timing.margin)}"


def _causes(comparison: Comparison, timing: Timing, word: str) -> list[Cause]:
    """The profiles ran at another moment, and under the profiler, so a cause keeps only its part of the step."""
    direction, scale = _DIRECTIONS.get(word, 0), timing.base_ps / comparison.base.whole
    found = [
        replace(cause, net=round(cause.net * scale), base=cause.base * scale, limit=None)
        for cause in ([] if comparison.obstacle else sentences.named_causes(comparison))
        if cause.is_of_work or (round(cause.net * scale) * direction > 0 and cause.name != EVERYTHING)
    ]
    whole = round(timing.new_ps) - round(timing.base_ps)
    of_work = [cause for cause in found if cause.is_of_work]
    of_time = [cause for cause in found if cause.is_confirmed and not cause.is_of_work]
    causes = of_work + _within(of_time, whole - sum(cause.net for cause in of_work))
    left = whole - sum(cause.net for cause in causes)
    has_a_cause = any(
        cause.is_confirmed and (cause.net * direction > 0 or cause.samples != 1) for cause in causes
    )
    is_beyond_noise = left * direction > max(timing.margin * timing.base_ps, (1 - NOTABLE) * abs(whole))
    # One profile prices a cause roughly, so what a notable cause leaves over gets no name of its own.
    if direction and ((is_beyond_noise and not of_time) or not has_a_cause):
        hints = [cause for cause in found if not (cause.is_of_work or cause.is_confirmed)]
        causes.append(_unexplained(comparison, left, timing.base_ps, word, hints))
        left = 0
    causes.sort(key=lambda cause: (not cause.is_confirmed, -abs(cause.net)))
    return causes + [Cause(REST, "the rest", "too small or too noisy to name", left)] * bool(causes and left)


def _within(causes: list[Cause], room: float) -> list[Cause]:
    """One profile measures time poorly, so such causes get no more than the timing found."""
    share = min(room / sum(cause.net for cause in causes), 1) if causes else 0
    return [replace(cause, net=round(cause.net * share)) for cause in causes if share > 0]


def _unexplained(comparison: Comparison, net: float, whole: float, word: str, hints: list[Cause]) -> Cause:
    """Timed, but in no confirmed cause. An unconfirmed one of about that size says where to look."""
    fitting = (cause for cause in hints if net and MOST <= cause.net / net <= 1 / MOST)
    if hint := max(fitting, key=lambda cause: abs(cause.net), default=None):
        return replace(hint, why=f"{hint.why} (placed by one profile)", net=net, is_confirmed=True)
    why = f"{word}, and the profiles show no one place"
    return Cause(SPEED, EVERYTHING, why if comparison.obstacle else f"the same work, {why}", net, whole)


def _evidence(comparison: Comparison, timing: Timing, word: str, is_interleaved: bool) -> list[str]:
    how = "taking turns" if is_interleaved else "one process at a time"
    notes = [
        f"Timed {count(timing.steps, 'unprofiled step')} of each side, {how}, in {count(timing.rounds, 'round')}. "
        f"The change is between {change_text(timing.low)} and {change_text(timing.high)}, "
        f"with {CONFIDENCE:.0%} confidence."
    ]
    if timing.is_net:
        notes.append("The time in which other programs kept a step from its core is left out.")
    if timing.stalls:
        notes.append(
            f"The machine stalled on both sides alike, in {count(timing.stalls, 'turn')} that the figures leave out."
        )
    if word == UNKNOWN:
        notes.append("A longer --max-time, or a quieter machine, narrows that.")
    elif word == SAME and not timing.low <= 0 <= timing.high:
        notes.append(
            f"That is less than the --min-effect of {percent_text(comparison.thresholds.min_effect)}."
        )
    if comparison.obstacle:
        notes.append("The profiles name no cause: they lack kernels, or are of other models or hardware.")
    elif abs(timing.base_ps / comparison.base.whole - 1) > NOTABLE:
        notes.append(
            f"Profiled, the baseline took {time_text(comparison.base.whole)}. Causes are scaled to the timed one."
        )
    return [*changed_line_notes(comparison), *notes]
