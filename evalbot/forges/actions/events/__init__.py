"""One file for each event, with a `handle(job)` that returns the exit code."""
