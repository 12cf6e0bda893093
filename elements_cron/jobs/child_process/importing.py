"""How a child, which is a new Python process, comes by a job's class."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

from elements_cron.jobs.declaring.spelling import is_filled_in

# As multiprocessing names it, so that `if __name__ == "__main__":` does not start the program again.
_SCRIPT = "__mp_main__"


class Source(NamedTuple):
    module: str
    file: str
    package: str | None
    run_as: str | None  # What followed `python -m`.

    @classmethod
    def of(cls, module: dict[str, Any]) -> Self:
        spec = module.get("__spec__")
        return cls(module["__name__"], module["__file__"], module.get("__package__"), spec and spec.name)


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
    _sources[job_class] = [Source.of(module) for module in (*importing[-1:], home)]


def sources_of(job_class: type) -> list[Source]:
    """`Publish[Mail]` is imported as `Publish` is."""
    return next(_sources[base] for base in job_class.__mro__ if base in _sources)


def source_of_around(around: Callable[..., object]) -> Source:
    home = getattr(sys.modules.get(getattr(around, "__module__", "")), "__dict__", {})
    if "<locals>" in getattr(around, "__qualname__", "") or not home.get("__file__"):
        raise TypeError(
            f"This job has process=True, so its process must be able to import {around!r}, which is under "
            "@cron.around. Declare that in a file and outside any function, or make it async to keep it in the worker."
        )
    return Source.of(home)


def home_of(variable: ContextVar[Any]) -> tuple[Source, str]:
    """A module that has it, and its name there. The one that made it is usually the first to have been imported."""
    for module in sorted(sys.modules.copy().items(), key=lambda item: item[0] in ("__main__", _SCRIPT)):
        names = getattr(module[1], "__dict__", {})
        for name, value in list(names.items()) if names.get("__file__") else ():
            if value is variable:
                return Source.of(names), name
    raise TypeError(
        f"This job has process=True, so its process must be able to import the carried variable {variable.name!r}. "
        "Declare that at the top level of a module."
    )


def import_source(source: Source) -> None:
    if source.module in ("__main__", _SCRIPT):
        if not hasattr(sys.modules["__main__"], "__file__"):
            _import_file(source, "__main__", _SCRIPT)
        return
    try:
        importlib.import_module(source.module)
    except ModuleNotFoundError as error:
        if not f"{source.module}.".startswith(f"{error.name}."):
            raise
        _import_file(source, source.module)  # pytest imports files that are not on the path.


def _import_file(source: Source, *names: str) -> None:
    """Imports the file under each of the names. The last one becomes its `__name__`."""
    loader = SourceFileLoader(names[-1], source.file)
    module = ModuleType(names[-1])
    # multiprocessing needs these attributes to import the script again in the processes that it spawns.
    spec = importlib.util.spec_from_file_location(source.run_as, source.file) if source.run_as else None
    vars(module).update(__file__=source.file, __package__=source.package, __spec__=spec, __loader__=loader)
    sys.modules.update(dict.fromkeys(names, module))
    loader.exec_module(module)
