"""How a child, which is a new Python process, comes by a job's class."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from elements_cron.jobs.declaring.spelling import is_filled_in

# As multiprocessing names it, so that `if __name__ == "__main__":` does not start the program again.
_SCRIPT = "__mp_main__"


class Source(NamedTuple):
    module: str
    file: str
    package: str | None


_sources: WeakKeyDictionary[type, list[Source]] = WeakKeyDictionary()


def prepare_class(job_class: Any) -> None:
    """Called as the class is declared. Refuses one that no child could run."""
    name, home = job_class.__name__, getattr(sys.modules.get(job_class.__module__), "__dict__", {})
    if is_filled_in(job_class):
        return
    if inspect.iscoroutinefunction(job_class.run):
        raise TypeError(f"{name} has process=True, which is for a plain function. Write `def run`, without `async`.")
    if "<locals>" in job_class.__qualname__ or not home.get("__file__"):
        raise TypeError(
            f"{name} has process=True, so another process must be able to import it. "
            "Declare it in a file, and outside any function."
        )
    # The import that led here is usually the app's. It goes first, so that what it sets up, like Django, is there.
    importing = [
        frame.f_globals
        for frame, _ in traceback.walk_stack(inspect.currentframe())
        if frame.f_code.co_name == "<module>"
        and frame.f_globals.get("__file__")
        and frame.f_globals.get("__name__") not in ("__main__", _SCRIPT)
    ]
    _sources[job_class] = [
        Source(module["__name__"], module["__file__"], module.get("__package__")) for module in (*importing[-1:], home)
    ]


def sources_of(job_class: type) -> list[Source]:
    """`Publish[Mail]` is imported as `Publish` is."""
    return next(_sources[base] for base in job_class.__mro__ if base in _sources)


def import_source(source: Source) -> None:
    if source.module in ("__main__", _SCRIPT):
        if not hasattr(sys.modules["__main__"], "__file__"):
            _import_file(source._replace(module=_SCRIPT))
            sys.modules["__main__"] = sys.modules[_SCRIPT]
        return
    try:
        importlib.import_module(source.module)
    except ModuleNotFoundError as error:
        if not f"{source.module}.".startswith(f"{error.name}."):
            raise
        _import_file(source)  # pytest imports files that are not on the path.


def _import_file(source: Source) -> None:
    spec = importlib.util.spec_from_file_location(source.module, source.file)
    assert spec and spec.loader
    sys.modules[source.module] = module = importlib.util.module_from_spec(spec)
    module.__package__ = source.package
    spec.loader.exec_module(module)
