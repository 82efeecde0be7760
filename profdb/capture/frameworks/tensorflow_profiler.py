"""Profiling TensorFlow 2. A batch of Keras's `fit` is a step, or else one of `evaluate` or `predict`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from ..folder.files import XSPACE_SUFFIX
from ..steps.counting import StepEnd
from .imports import ImportWatcher
from .profiler import Listener, Profiler

tf: Any = sys.modules["tensorflow"]
# The module that defines the list of callbacks, in Keras 3 and in Keras 2.
_CALLBACKS = ("keras.src.callbacks.callback_list", "tf_keras.src.callbacks")
_BATCH_ENDS = {
    "on_train_batch_end": StepEnd.UPDATE,
    "on_test_batch_end": StepEnd.FORWARD,
    "on_predict_batch_end": StepEnd.FORWARD,
}


class TensorFlowProfiler(Profiler):
    suffix = XSPACE_SUFFIX

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._is_started = False
        self._step: Any = None
        self.hooks.callback(ImportWatcher(_CALLBACKS, self._watch_batches).close)

    def is_in_use(self) -> bool:
        context = sys.modules["tensorflow.python.eager.context"].context_safe()
        return context is not None and bool(context._initialized)

    def is_taken(self) -> bool:
        return (
            getattr(sys.modules.get("tensorflow.python.profiler.profiler_v2"), "_profiler", None) is not None
        )

    def rank_and_world_size(self) -> tuple[int, int]:
        cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        jobs = cluster.cluster_spec().as_dict()
        tasks = [(job, index) for job in ("chief", "worker") for index in range(len(jobs.get(job, ())))]
        own = cluster.task_type, cluster.task_id
        return (tasks.index(own), len(tasks)) if own in tasks else (0, 1)

    def context(self) -> dict[str, Any]:
        gpus = tf.config.get_visible_devices("GPU")
        return (
            {"device": tf.config.experimental.get_device_details(gpus[0]).get("device_name")} if gpus else {}
        )

    def wait_for_devices(self) -> None:
        tf.test.experimental.sync_devices()

    def prepare(self, scratch: Path) -> None:
        self._scratch = scratch

    def start(self) -> None:
        # Level 3 has the ops' shapes.
        options = tf.profiler.experimental.ProfilerOptions(host_tracer_level=3, python_tracer_level=0)
        tf.profiler.experimental.start(str(self._scratch), options)
        self._is_started = True

    def begin_step(self, number: int) -> None:
        self._step = tf.profiler.experimental.Trace("train", step_num=number, _r=1)
        self._step.__enter__()

    def end_step(self, is_last: bool) -> None:
        if is_last:
            self.wait_for_devices()
        self._step.__exit__(None, None, None)

    def stop(self, detach: bool) -> None:
        if self._is_started:
            self._is_started = False
            tf.profiler.experimental.stop()
        self._step = None

    def export(self) -> Path:
        return next(self._scratch.glob("plugins/profile/*/*.xplane.pb"))

    def _watch_batches(self, module: str) -> None:
        with self.listener.harmless():
            if callbacks := getattr(sys.modules[module], "CallbackList", None):
                for method, kind in _BATCH_ENDS.items():
                    self._watch_method(callbacks, method, kind, is_keras_3=module.startswith("keras."))

    def _watch_method(self, callbacks: type, method: str, kind: StepEnd, is_keras_3: bool) -> None:
        notify = getattr(callbacks, method)

        def on_batch_end(*args: Any, **kwargs: Any) -> None:
            notify(*args, **kwargs)
            if not is_keras_3 or sys.modules["keras"].backend.backend() == "tensorflow":
                self.listener.on_call()
                self.listener.on_step(self, kind, method)

        self.hooks.replace(callbacks, method, on_batch_end)


PROFILER = TensorFlowProfiler
