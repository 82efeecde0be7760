"""`profdb record` puts this folder on PYTHONPATH, so that every Python below its command runs this first."""

import os
import sys


def _watch() -> None:
    from importlib import import_module, util
    from pathlib import Path

    name = "_profdb_capture"
    spec = util.spec_from_file_location(name, Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules[name] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    import_module(name + ".session").capture_for_record()


def _run_the_one_that_this_hides() -> None:
    from importlib import machinery, util

    here = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [folder for folder in sys.path if folder != here]
    spec = machinery.PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


try:
    if sys.version_info >= (3, 9):  # noqa: UP036
        _watch()
finally:
    _run_the_one_that_this_hides()
