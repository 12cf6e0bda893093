"""`cron.jobs`: finding stored jobs, acting on them, and waiting for their results."""
