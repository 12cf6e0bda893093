"""Prints the spans of a request to each way of making an app. With "auto", the classes are replaced first."""

import json
import sys

from opentelemetry import trace
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.instrumentation.starlette import StarletteInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

auto = sys.argv[1] == "auto"
if not auto:
    trace.set_tracer_provider(TracerProvider())
exporter = InMemorySpanExporter()
trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(exporter))

from fastapi import FastAPI  # noqa: E402
from starlette.applications import Starlette  # noqa: E402
from starlette.responses import JSONResponse  # noqa: E402
from starlette.routing import Route  # noqa: E402
from starlette.testclient import TestClient  # noqa: E402

from elements_cron import App, Cron, sql  # noqa: E402


async def page(request):
    return JSONResponse((await sql("select 7"))[0][0])


def attach(app):
    if not isinstance(app, App):
        Cron().attach(app)


found = []
for kind, instrumentor in (
    (FastAPI, FastAPIInstrumentor),
    (Starlette, StarletteInstrumentor),
    (App, StarletteInstrumentor),
):
    if auto and not instrumentor().is_instrumented_by_opentelemetry:
        continue  # Old instrumentors turn down any recent Starlette.
    for steps in [[attach]] if auto else [[attach, instrumentor.instrument_app], [instrumentor.instrument_app, attach]]:
        app = kind(routes=[Route("/page", page)])
        for step in steps:
            step(app)
        exporter.clear()
        with TestClient(app) as client:
            answer = client.get("/page").json()
        spans = exporter.get_finished_spans()
        found.append([answer, *(span.name for span in spans if span.kind is trace.SpanKind.SERVER)])
print(json.dumps(found))
