"""The bot: checks of pull requests, `/eval` commands and the nightly job, on any forge."""
