"""What is kept in `.evalbot/`: runs, traces, scores and spending."""
