"""Importing the user's app from `module:attribute`."""

import importlib
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType

from elements_cron.app import Target, target_of
from elements_cron.errors import SetupError, did_you_mean

_PACKAGE = Path(__file__).parents[1]
_TARGET = re.compile(r"(\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")


def default_target() -> str | None:
    """An index.py that has nothing to do with us is not run."""
    index = Path("index.py")
    return "index:app" if index.is_file() and b"elements_cron" in index.read_bytes() else None


def load_target(target: str) -> Target:
    if not (match := _TARGET.fullmatch(target.strip())) or match[1].endswith(".py"):
        module_name, _, attribute = target.strip().partition(":")
        meant = re.sub(r"[/\\]", ".", module_name.removesuffix(".py")).strip(".") + f":{attribute or 'app'}"
        example = meant if _TARGET.fullmatch(meant) else "index:app"
        raise SetupError(f"{target!r} does not name an app. Write the module, a colon and the attribute: {example}")
    module = _import(match[1])
    found: object = module
    for attribute in match[2].split("."):
        found = getattr(found, attribute, None)
    if loaded := target_of(found):
        return loaded
    others = [f"{match[1]}:{name}" for name, value in vars(module).items() if target_of(value)]
    advice = did_you_mean(others) or " Name an App, an app that a Cron is attached to, or the Cron itself."
    raise SetupError(f"{target} {'does not exist' if found is None else 'has no Cron'}.{advice}")


def _import(name: str) -> ModuleType:
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise SetupError(f"There is no module {name!r} in {folder}. Run this from the app's folder.") from None
    except (SetupError, TypeError, ValueError) as error:
        frames = traceback.extract_tb(error.__traceback__)
        if _PACKAGE not in Path(frames[-1].filename).parents:
            raise  # A bug in the user's own code, which needs its traceback.
        places = [f"\n(at {frame.filename}, line {frame.lineno})" for frame in frames if frame.name == "<module>"]
        raise SetupError("".join([str(error), *places[-1:]])) from None
