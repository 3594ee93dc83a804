"""Two ways to test a kernel without tilediff: five round shapes, and Hypothesis."""
