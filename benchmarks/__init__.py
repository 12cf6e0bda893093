"""Speed, measured beside other queues on Postgres. docs/performance.md gives the method."""
