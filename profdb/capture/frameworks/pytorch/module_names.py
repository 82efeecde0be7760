"""The name that `named_modules()` gives each PyTorch module, for the span around its call."""

from __future__ import annotations

import gc
import sys
from collections import Counter
from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

torch: Any = sys.modules["torch"]

# What `torch.compile`, FSDP, activation checkpoints and Lightning Fabric call the module that they wrap.
_WRAPPED = (
    *("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"),
    *("_forward_module", "_original_module"),
)


class _Model:
    """A module that is no part of another. All but the trained one have their class before each name."""

    def __init__(self, root: Any) -> None:
        while wrapped := [child for name, child in root.named_children() if _is_wrapped(root, name)]:
            root = wrapped[0]
        # `fully_shard` gives a module a class of its own making.
        self.kind = next(each for each in type(root).__mro__ if ".fsdp." not in each.__module__).__name__
        self.has_parts = any(True for _ in root.children())
        self.parameters: set[int] = set()
        self.prefix: tuple[str, ...] | None = None


class ModuleNames:
    def __init__(self, optimizers: list[Any]) -> None:
        self._places: WeakKeyDictionary[Any, tuple[_Model, tuple[str, ...]]] = WeakKeyDictionary()
        self._kinds: Counter[str] = Counter()
        self._optimized = {
            id(each)
            for optimizer in optimizers
            for group in optimizer.param_groups
            for each in group["params"]
        }
        # The collector lists no object that `gc.freeze()` has set aside.
        self._is_partial = gc.get_freeze_count() > 0
        modules = [each for each in gc.get_objects() if issubclass(type(each), torch.nn.Module)]
        modules = [each for each in modules if "_modules" in vars(each) and isinstance(each, Hashable)]
        parts = {id(child) for module in modules for child in module.children()}
        roots = [module for module in modules if id(module) not in parts]
        self._adopt(sorted(roots, key=lambda root: -sum(1 for _ in root.modules())))

    def span(self, module: Any, is_nested: bool) -> str | None:
        """None for a module made on the fly, or one that only wraps a function: its ops are its caller's."""
        if self._is_partial and module not in self._places and _is_unknown_model(module, self._places):
            self._adopt([module])
        if (place := self._places.get(module)) is None:
            return None
        model, path = place
        if is_nested and not (model.has_parts or model.parameters):
            return None
        if model.prefix is None:
            # Models of one class are numbered as they are first called, which is the same in every run.
            number = self._kinds[model.kind]
            self._kinds[model.kind] += 1
            model.prefix = (f"{model.kind}_{number}" if number else model.kind,)
        path = model.prefix + path
        return f"[module] {'.'.join(path) or model.kind}"

    def _adopt(self, roots: list[Any]) -> None:
        models = []
        for root in roots:
            # The compiler's graphs are modules too, but none of the user's.
            if not isinstance(root, torch.fx.GraphModule) or any(True for _ in root.parameters()):
                models.append(_Model(root))
                self._place(root, models[-1], ())
        models = [model for model in models if model.has_parts and model.parameters]
        trained = [model for model in models if model.parameters & self._optimized]
        if len(main := trained or ([] if self._is_partial else models)) == 1:
            main[0].prefix = ()

    def _place(self, module: Any, model: _Model, path: tuple[str, ...]) -> None:
        if module not in self._places:
            self._places[module] = model, path
            model.parameters.update(id(each) for each in module._parameters.values() if each is not None)
            for name, child in module.named_children():
                self._place(child, model, path if _is_wrapped(module, name) else (*path, name))


def _is_wrapped(parent: Any, name: str) -> bool:
    """`module` is the only child of DistributedDataParallel, DeepSpeed's engine and their like."""
    return name in _WRAPPED or (name == "module" and len(parent._modules) == 1)


def _is_unknown_model(module: Any, known: WeakKeyDictionary[Any, Any]) -> bool:
    children = list(module.children())
    return bool(children) and not getattr(module, "_is_replica", False) and children[0] not in known
