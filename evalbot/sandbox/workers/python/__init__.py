"""The Python worker: standard library only, Python 3.9 or later. It also hosts QuickJS."""
