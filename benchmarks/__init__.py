"""Speed, measured beside PgQueuer and Oban. docs/performance.md gives the method."""
