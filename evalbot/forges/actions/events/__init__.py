"""One file for each event, with a `handle(job, runner)` that returns the exit code."""
