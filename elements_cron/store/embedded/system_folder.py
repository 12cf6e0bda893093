"""Where root keeps what the server's user could not reach in place, as under /root."""

import sys
from pathlib import Path

from elements_cron.errors import SetupError

SYSTEM_FOLDER = Path("/var/db" if sys.platform == "darwin" else "/var/lib") / "elements_cron"


def system_folder() -> Path:
    try:
        make_passable_folder(SYSTEM_FOLDER)
    except OSError as error:
        raise SetupError(
            f"As root, the embedded database needs {SYSTEM_FOLDER}, which can't be made ({error.strerror}). "
            "Run the app as another user, or set DATABASE_URL."
        ) from error
    return SYSTEM_FOLDER


def make_passable_folder(path: Path) -> None:
    """Lets the server's user through, whatever the umask. A folder that exists is left as it is."""
    try:
        path.mkdir()
    except FileExistsError:
        return
    path.chmod(0o755)
