"""What the ticker and the worker share: the current app, `sql`, calling user code, and leases."""
