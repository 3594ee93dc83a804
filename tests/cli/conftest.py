"""Fixtures for tests of the command line."""
import functools

import pytest


@pytest.fixture(scope="session")
def faulty(compile_plugin):
    """faulty("CRASH") is the path of a conv2d plug-in with that fault."""
    return functools.cache(lambda name: compile_plugin("tests/cli/faulty.c", f"-DFAULT={name}"))
