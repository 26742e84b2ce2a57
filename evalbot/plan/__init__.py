"""What a change touches, and which evals still fit. Nothing here replays or writes."""
