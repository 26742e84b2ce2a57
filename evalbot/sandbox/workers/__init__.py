"""The programs that run inside a sandbox. They are sent there as text."""
