"""`/eval` commands. Each acts on a target: a pull request, or the tracking issue."""
