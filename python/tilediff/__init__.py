"""The Python side of tilediff: the worker that runs kernels written in Python, and adapters."""
