"""The work of stored runs, held against one of them."""

from profdb.compare.work.calls import has_shapes_table, load_work
from profdb.compare.work.diff import WorkDiff, diff_work
from profdb.compare.work.translation import Translation, translated
from profdb.query.session import Session


def compare_work(
    session: Session, baseline: list[str], candidate: str, side: str, per_step: bool
) -> tuple[dict[str, Translation], WorkDiff]:
    """How to put each baseline run in the candidate's terms, and how the candidate's work differs.

    Runs that were stored without shapes are translated too, but judge the work only if no others can.
    """
    has_table, baseline = has_shapes_table(session, candidate), [run for run in baseline if run != candidate]
    detailed = [run for run in baseline if has_table and has_shapes_table(session, run)]
    translations, found = {}, WorkDiff()
    for runs in filter(None, ([run for run in baseline if run not in detailed], detailed)):
        *olds, new = load_work(session, [*runs, candidate], side, per_step, plain=runs is not detailed)
        done = {key: translated(old, new) for key, old in {id(old): old for old in olds}.items()}
        works = {}
        for run, old in zip(runs, olds, strict=True):
            works[run], translations[run] = done[id(old)]
            translations[run].hides_compilation = has_table and runs is not detailed
        if new and any(olds):
            # Where all agree, two runs say as much as twenty.
            judging = [run for run in runs if works[run]][-2 if len(done) == 1 else 0 :]
            found = diff_work({run: works[run] for run in judging} | {candidate: new})
            if found.sizes and len(done) == 1:
                found.sizes = dict.fromkeys(runs, found.sizes[judging[-1]]) | found.sizes
            found.is_detailed = runs is detailed
    return translations, found
