"""Jobs, their journals and timers, and the worker."""
