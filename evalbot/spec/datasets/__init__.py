"""Evals with `cases`: reading the rows, and making one eval of each."""
