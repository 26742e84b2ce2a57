"""The GitHub front end: `main` hands each event to its file in `events`."""
