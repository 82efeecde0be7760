"""From runs to paired work: like steps, one side for each group of runs, and the candidate's names for both."""

from dataclasses import replace

from profdb.compare.load.calls import Call
from profdb.compare.load.metrics import TIME
from profdb.compare.load.mix import is_served, own_mix, shared_mix
from profdb.compare.load.runs import Loader, Run
from profdb.compare.load.samples import Sample, sample_of
from profdb.compare.work.alignment import layer_names, renamed
from profdb.compare.work.lines import LinePairs
from profdb.compare.work.pairing import Pairing
from profdb.compare.work.sides import sides_of


class Paired:
    def __init__(self, loader: Loader, base: list[str], new: list[str]) -> None:
        self.loader, self.side, self.is_timed = loader, loader.side_of([*base, *new]), loader.metric == TIME
        self.lines = LinePairs(loader.session, base[-1], new[-1])
        runs = loader.runs([*base, *new], self.side)
        latest = [runs[base[-1]], runs[new[-1]]]
        self.is_per_step = all(run.is_per_step for run in runs.values())
        self.mix = shared_mix(latest[0], latest)
        olds, news = (self._samples([runs[name] for name in names]) for names in (base, new))
        self.base, self.new = sides_of(loader.calls.items, olds, news, any(map(is_served, latest)))
        self.layer_names = layer_names(self.base, self.new)
        if self.layer_names or self.lines:
            parts = [part._replace(call=self._as_in_candidate(part.call)) for part in self.base.parts]
            self.base = replace(self.base, parts=parts)
        self.pairing = Pairing(self.base, self.new, self.is_timed)

    def _samples(self, runs: list[Run]) -> list[Sample]:
        runs = runs if self.is_per_step else [run.in_total() for run in runs]
        if self.mix is None or not self.is_per_step:
            return [sample_of(self.loader, run, own_mix(run)) for run in runs]
        alike = [run for run in runs if self.mix.weights.keys() <= own_mix(run).weights.keys()]
        return [sample_of(self.loader, run, self.mix) for run in alike]

    def _as_in_candidate(self, call: Call) -> Call:
        layer, line = renamed(call.layer, self.layer_names), self.lines.key(call.source_line)
        return call._replace(layer=layer, source_line=line)
