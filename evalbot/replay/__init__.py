"""Runs the steps of one eval on one version, with every side effect held back."""
