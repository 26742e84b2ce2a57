"""From the spans of a trace to a recorded run."""
