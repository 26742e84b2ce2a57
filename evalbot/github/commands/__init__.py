"""`/eval` commands. Each acts on a scene: a pull request, or the tracking issue."""
