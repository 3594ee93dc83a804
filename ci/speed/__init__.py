"""The parts of ci/bench: builds and peers, measuring, tables and the chart."""
