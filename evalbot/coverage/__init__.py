"""Which lines of code and prompts the replays reached."""
