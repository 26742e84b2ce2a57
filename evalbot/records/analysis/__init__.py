"""Questions about stored runs: one run, two side by side, their traces and trends."""
