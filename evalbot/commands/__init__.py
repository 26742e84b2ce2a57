"""One module for each use case. The front ends share them."""
