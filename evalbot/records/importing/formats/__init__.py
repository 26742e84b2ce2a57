"""One file for each format that `import` reads, with `recognises(value)` and `read(…)`."""
