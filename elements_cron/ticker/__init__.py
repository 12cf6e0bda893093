"""Cron tasks: the loop, the line, and running one."""
