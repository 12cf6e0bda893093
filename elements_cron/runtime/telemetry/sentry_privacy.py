"""Keeping the values that pass through our code, such as a job's fields, out of Sentry's events."""

import inspect
import sys
from pathlib import PurePath
from typing import Any

import sentry_sdk
from sentry_sdk.utils import current_stacktrace

from elements_cron.store.connections.statements import is_ours

# Every request passes through it, and the framework that it calls is given nothing of ours.
_AROUND_REQUESTS = "elements_cron.attachment"


def without_our_values(event: Any, hint: Any) -> Any:
    """An event processor. The variables of the user's own frames, and of the libraries that those call, stay."""
    options = sentry_sdk.get_client().options
    if options["attach_stacktrace"] and not event.keys() & {"type", "exception", "stacktrace", "threads"}:
        event["threads"] = {"values": [{"stacktrace": _this_stack(options), "crashed": False, "current": True}]}
    ended_in_ours = False
    for entry in reversed([*_values(event, "exception"), *_values(event, "threads")]):
        # A cause's traceback begins where it was caught, which may be in a library that we called.
        frames = (entry.get("stacktrace") or {}).get("frames", [])
        ended_in_ours |= _drop_variables(frames, ended_in_ours, options["in_app_include"] or [])
    for crumb in _values(event, "breadcrumbs"):
        if crumb.get("category") == "query" and is_ours(crumb.get("message") or ""):
            crumb.get("data", {}).pop("db.params", None)
    return event


def _this_stack(options: dict[str, Any]) -> Any:
    """Sentry would attach it only after the processors have run. Its version 2 takes the options as arguments."""
    taken = inspect.signature(current_stacktrace).parameters
    frames = current_stacktrace(**{name: options[name] for name in taken if name in options})["frames"]
    return {"frames": [frame for frame in frames if frame.get("module") != __name__]}


def _values(event: Any, part: str) -> Any:
    return found.get("values", []) if isinstance(found := event.get(part), dict) else []


def _drop_variables(frames: list[dict[str, Any]], ours: bool, own_packages: list[str]) -> bool:
    """A library's frame, as of contextlib or asyncpg, counts as its caller's. Returns whether the last is ours."""
    for frame in frames:
        module = frame.get("module") or ""
        if module.partition(".")[0] == "elements_cron":
            ours = module != _AROUND_REQUESTS
        elif any(f"{module}.".startswith(f"{package}.") for package in own_packages) or not _is_library(module):
            ours = False
        if ours:
            frame.pop("vars", None)
    return ours


def _is_library(module: str) -> bool:
    folders = PurePath(getattr(sys.modules.get(module), "__file__", None) or "").parts
    return (
        module.partition(".")[0] in sys.stdlib_module_names or "site-packages" in folders or "dist-packages" in folders
    )
