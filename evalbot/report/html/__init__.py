"""One self-contained page. Python words everything; the script only lays out the results."""
