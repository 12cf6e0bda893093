"""Where a schedule's days and times fall on real time, in a zone whose clock may change."""
