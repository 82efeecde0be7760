"""Finding the steps of a PyTorch script."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

from ...steps.counting import StepEnd
from ..profiler import Profiler
from .compiler import uncompiled
from .devices import Cupti, is_stream_capturing
from .module_calls import ModuleCalls

torch: Any = sys.modules["torch"]


class TorchSteps:
    def __init__(self, profiler: Profiler, cupti: Cupti) -> None:
        self._profiler, self._listener, self._hooks, self._cupti = (
            profiler,
            profiler.listener,
            profiler.hooks,
            cupti,
        )
        # Backward passes and replays of graphs: what an update follows.
        self._passes = 0
        # For each optimizer, the passes at its last update.
        self.optimizers: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        # The id of the optimizer that updated last, and the passes then.
        self._last_update: tuple[int, int] | None = None
        self._updating: set[int] = set()
        self._has_updated_in_backward = False
        self._has_optimizer: bool | None = None
        # For each graph that is being captured, the optimizer that has updated in it.
        self._capturing: dict[int, int | None] = {}
        self._graphed_updates: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._has_graphed_step = False
        self.modules = ModuleCalls(self._listener, self._hooks, self._after_forward)
        self._watch_optimizers()
        self._follow(torch.optim.Optimizer, "zero_grad", self._after_zero_grad)
        scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
        self._follow(scaler, "step", self._after_scaled_update)
        # Both `backward` and `grad` come here, since PyTorch 2.3.
        name = "_engine_run_backward" if hasattr(torch.autograd, "_engine_run_backward") else "backward"
        self._follow(torch.autograd, name, lambda *_: self._after_backward())
        self._watch_graphs()

    def is_capturing(self) -> bool:
        return bool(self._capturing) or is_stream_capturing()

    def _harmless(self, hook: Callable[..., None]) -> Callable[..., None]:
        def harmless(*args: Any) -> None:
            with self._listener.harmless():
                hook(*args)

        return harmless

    def _follow(self, owner: object, name: str, after: Callable[..., None]) -> None:
        function, after = getattr(owner, name), uncompiled(self._harmless(after))

        @wraps(function)
        def followed(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            after(*args)
            return result

        self._hooks.replace(owner, name, followed)

    def _report(self, kind: StepEnd, source: int) -> None:
        if self._listener.counts(kind) and not self.is_capturing():
            self._listener.on_step(self._profiler, kind, source)

    def _after_forward(self, module: Any) -> None:
        if not self._listener.counts(StepEnd.FORWARD):
            self.modules.place()
            return
        with self._listener.harmless():
            # A loss or a transform of the data has no weights, and a data loader's worker takes no steps.
            has_weights = next(chain(module.parameters(), module.buffers()), None) is not None
            is_elsewhere = is_in_backward() or torch.jit.is_tracing() or torch.utils.data.get_worker_info()
            if has_weights and not is_elsewhere:
                self._report(StepEnd.FORWARD, id(module))

    def _after_backward(self) -> None:
        # A checkpoint runs one pass inside another, and the compiler runs them on stand-ins.
        if is_in_backward() or self.modules.compiler.is_at_work:
            return
        self._passes += 1
        # A model may take a gradient in its forward pass, as one of forces or of a diffusion's guidance does.
        if self.modules.inside and not self._has_updated_in_backward:
            return
        if self._listener.counts(StepEnd.FORWARD) and not self.is_capturing():
            self._listener.on_training()
        if self._has_updated_in_backward:
            self._has_updated_in_backward = False
            self._update(id(self))
        elif self._listener.counts(StepEnd.BACKWARD) and not self._waits_for_an_optimizer():
            self._report(StepEnd.BACKWARD, id(self))

    def _waits_for_an_optimizer(self) -> bool:
        """If so, the passes are the batches of one step."""
        if self._has_optimizer is None:
            self._has_optimizer = any(
                issubclass(type(each), torch.optim.Optimizer) for each in gc.get_objects()
            )
        return self._has_optimizer

    def _watch_optimizers(self) -> None:
        def before(optimizer: Any, *arguments: Any) -> None:
            self._updating.add(id(optimizer))

        def after(optimizer: Any, *arguments: Any) -> None:
            # A subclass's update can call its parent's, and then the hooks run twice.
            if id(optimizer) in self._updating:
                self._updating.discard(id(optimizer))
                self._after_update(optimizer)

        # They stay until the capture closes: PyTorch fails if a hook goes while it calls them.
        module = import_module("torch.optim.optimizer")
        self._hooks.enter_context(module.register_optimizer_step_pre_hook(torch._disable_dynamo(before)))
        self._hooks.enter_context(
            module.register_optimizer_step_post_hook(torch._disable_dynamo(self._harmless(after)))
        )

    def _after_zero_grad(self, *arguments: Any) -> None:
        """An optimizer that drops gradients without ever having used any is not waited for."""
        if self._passes and self._last_update is None:
            self._has_optimizer = False

    def _after_scaled_update(self, scaler: Any, optimizer: Any = None, *arguments: Any) -> None:
        updater, passes = self._last_update or (id(optimizer), None)
        if passes != self._passes:
            self._listener.on_skipped_update()
            # The scaler may have been given a wrapper of the optimizer that has the hooks.
            self._update(id(optimizer) if optimizer in self.optimizers else updater)

    def _after_update(self, optimizer: Any) -> None:
        # ZeRO updates once for each group of parameters. Without any passes, every update counts.
        is_new = self.optimizers.get(optimizer) != self._passes or not self._passes
        self.optimizers[optimizer] = self._passes
        self._last_update = id(optimizer), self._passes
        if is_in_backward():
            # This is a gradient's hook, and often on another thread. The step ends with the pass.
            self._has_updated_in_backward = True
        elif is_new:
            self._update(id(optimizer))

    def _update(self, source: int) -> None:
        for graph in self._capturing:
            self._capturing[graph] = self._capturing[graph] or source
        self._report(StepEnd.UPDATE, source)

    def _watch_graphs(self) -> None:
        kind = torch.cuda.CUDAGraph
        end = kind.capture_end

        def after_begin(graph: Any, *arguments: Any) -> None:
            self._cupti.has_graphs = True
            self._capturing[id(graph)] = None

        @wraps(end)
        def capture_end(graph: Any, *args: Any, **kwargs: Any) -> Any:
            updater = self._capturing.pop(id(graph), None)
            result = end(graph, *args, **kwargs)
            if updater:
                uncompiled(self._harmless(self._after_graphed_update))(graph, updater)
            return result

        self._follow(kind, "capture_begin", after_begin)
        self._hooks.replace(kind, "capture_end", capture_end)
        self._follow(kind, "replay", self._after_replay)

    def _after_graphed_update(self, graph: Any, updater: int) -> None:
        self._graphed_updates[graph] = updater
        if not self._has_graphed_step:
            self._has_graphed_step = True
            self._listener.on_graphed_step()

    def _after_replay(self, graph: Any) -> None:
        self._cupti.has_graphs = True
        self._passes += 1
        if is_in_backward():
            return
        if graph in self._graphed_updates:
            self._report(StepEnd.UPDATE, self._graphed_updates[graph])
        elif not self.modules.inside:
            self._report(StepEnd.FORWARD, id(graph))


def is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() >= 0)
