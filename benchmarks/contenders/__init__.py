"""Each module has the roles that its measures need, and is imported only by a child process that plays one."""
