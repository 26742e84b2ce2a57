"""Holds evalbot, and the samples that the other tests build, to files that others recorded."""

from tests.support.needs import has_real_data

collect_ignore_glob = [] if has_real_data() else ["test_*"]
