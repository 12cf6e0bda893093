"""OpenTelemetry spans around runs, sent to the user's own tracer provider."""

from collections.abc import Awaitable

from elements_cron.runtime.runs.ending import Ending
from elements_cron.runtime.telemetry.subject import Subject


class Tracing:
    def __init__(self) -> None:
        from opentelemetry import trace
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        self._trace = trace
        self._tracer = trace.get_tracer("elements_cron")
        self._propagator = TraceContextTextMapPropagator()

    def traceparent(self) -> str | None:
        carrier: dict[str, str] = {}
        self._propagator.inject(carrier)
        return carrier.get("traceparent")

    async def around(self, subject: Subject, run: Awaitable[Ending]) -> Ending:
        """Each run is a trace of its own: a job may start days after the request that enqueued it."""
        from opentelemetry.context import Context

        trace, kind, name = self._trace, subject.kind, subject.name
        origin = trace.get_current_span(self._propagator.extract({"traceparent": subject.link or ""}, Context()))
        with self._tracer.start_as_current_span(
            f"{kind} {name}",
            context=Context(),
            kind=trace.SpanKind.CONSUMER if kind == "job" else trace.SpanKind.INTERNAL,
            links=[trace.Link(origin.get_span_context())] if origin.get_span_context().is_valid else [],
            attributes={f"elements.{key}": value for key, value in {"name": name, **subject.attributes}.items()},
        ) as span:
            ending = await run
            span.set_attribute("elements.status", ending.status)
            if ending.error:
                span.set_status(trace.StatusCode.ERROR, ending.status)
            if ending.error and ending.exception:
                span.record_exception(ending.exception)
            return ending
