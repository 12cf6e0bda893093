"""Values on their way through JSON. Each comes back equal and of the same type, or is refused with a `ValueError`."""

from elements_cron.jobs.serializing.data import dump_data
from elements_cron.jobs.serializing.fields import StoredFields, dropped_fields, dump_fields, load_fields
from elements_cron.jobs.serializing.results import ResultCodec

__all__ = ["ResultCodec", "StoredFields", "dropped_fields", "dump_data", "dump_fields", "load_fields"]
