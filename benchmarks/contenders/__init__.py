"""Each module has the same roles, and is imported only by a child process that plays one."""
