"""The parts of bench: builds and peers, measuring, tables and the chart."""
