"""Addresses of the pages. All are relative, so a proxy may add any prefix without telling the app."""

import re
from urllib.parse import quote, urlencode

from starlette.requests import Request

from elements_cron.admin.paths import PREFIX


class Links:
    def __init__(self, request: Request) -> None:
        self._request = request
        path = (request.scope.get("raw_path") or b"").decode("latin-1").partition("?")[0] or request.scope["path"]
        self.home = "../" * path.partition(PREFIX)[2].count("/") + "cron"

    def to(self, path: str, **query: object) -> str:
        return self.home + path + _query(query)

    def task(self, name: str, action: str = "", **query: object) -> str:
        # Browsers resolve dots, and proxies decode slashes, however these are escaped.
        if "/" in name or not name.strip("."):
            return self.to(f"/tasks/-{action}", name=name, **query)
        return self.to(f"/tasks/{quote(name, safe='')}{action}", **query)

    def here(self, **changes: object) -> str:
        return _query({**self._request.query_params, **changes}) or "?"

    def back(self) -> str:
        """Only the part below the prefix is taken from the browser, so this never leads to another site."""
        _, _, rest = self._request.headers.get("referer", "").partition(PREFIX)
        # After a confirmation, back to the job and not to the question.
        rest = re.sub(r"^(/jobs/[0-9]+)/preview$", r"\1", rest)
        return self.home + (rest if rest.startswith(("/", "?")) else "")


def _query(parameters: dict[str, object]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None})
    return query and f"?{query}"
