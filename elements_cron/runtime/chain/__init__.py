"""The one way in which a task's function or a job's `run` is called: its parameters, and what goes around it."""
