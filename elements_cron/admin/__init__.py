"""`/_elements/cron` and the metrics."""

from elements_cron.admin.metrics import metrics
from elements_cron.admin.routes import mount
from elements_cron.admin.site import Site

__all__ = ["Site", "metrics", "mount"]
