import json
import sys

from opentelemetry.instrumentation.dependencies import get_dependency_conflicts
from opentelemetry.instrumentation.starlette import StarletteInstrumentor

from tests.support.processes import REPOSITORY

AUTO = "from opentelemetry.instrumentation.auto_instrumentation import run; run()"


async def test_requests_are_traced_whichever_is_set_up_first(processes, database_url):
    program = [sys.executable, REPOSITORY / "tests/runtime/instrumented.py"]
    env = {"DATABASE_URL": database_url} | {f"OTEL_{kind}_EXPORTER": "none" for kind in ("TRACES", "METRICS", "LOGS")}
    by_hand = processes.start([*program, "by hand"], env)
    auto = processes.start([sys.executable, "-c", AUTO, *program, "auto"], env)
    # The oldest instrumentor that we support turns down any recent Starlette. No other may be passed over.
    is_turned_down = get_dependency_conflicts(StarletteInstrumentor().instrumentation_dependencies())
    for process, apps in ((by_hand, 6), (auto, 1 if is_turned_down else 3)):
        assert await process.exited(90) == 0
        assert json.loads(process.output.splitlines()[-1]) == [[7, "GET /page"]] * apps
