"""Where the pages are, and the kinds of parameter in their paths."""

from starlette.convertors import PathConvertor, register_url_convertor

PREFIX = "/_elements/cron"

# Starlette's own `path` stops at a newline, which a task's name may hold, and its `int` takes any number of digits.
for _kind, _pattern in {"below": "(?s:/.*)?", "name": "(?s:.+)", "id": "[0-9]{1,30}", "slash": "/?"}.items():
    register_url_convertor(f"elements_{_kind}", type("Convertor", (PathConvertor,), {"regex": _pattern})())
