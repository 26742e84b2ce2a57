"""Which of the repository's files own code depends on, read without running it."""
