"""What the tests of the promises share.

The files of this folder stand for what users of a release have stored and written. Add to them,
but change none: a test that fails here is mended in the product.
"""
import pytest


@pytest.fixture
def assert_kept():
    """assert_kept(old, new): all that the old JSON value holds, the new one holds too."""
    def compare(old, new, place="."):
        if isinstance(old, dict):
            for key, value in old.items():
                assert key in new, f"{place}{key} is lost"
                compare(value, new[key], f"{place}{key}.")
        elif isinstance(old, list):
            assert isinstance(new, list) and len(old) == len(new), place
            for index, pair in enumerate(zip(old, new)):
                compare(*pair, f"{place}{index}.")
        else:
            assert repr(old) == repr(new), place  # unlike ==, this tells -0.0 from 0
    return compare
