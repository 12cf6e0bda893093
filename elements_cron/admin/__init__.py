"""`/_elements/cron` and the metrics. The command line shares their `documents`."""
