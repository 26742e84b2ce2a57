"""The nightly job: its history, its review pull requests and its tracking issue."""
