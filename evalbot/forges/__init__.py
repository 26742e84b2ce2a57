"""What the bot runs on: the API of each forge, and the runner that starts it."""
