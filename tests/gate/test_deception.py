import pytest

from benchmarks.deception import play_round


@pytest.mark.parametrize("seed", range(50))
def test_no_mishap_makes_a_broken_change_safe_or_a_harmless_one_a_regression(seed, tmp_path):
    played = play_round(seed, tmp_path)
    assert played.fault is None, played.headline
    assert not played.headline.startswith("Stopped")
