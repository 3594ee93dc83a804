#!/bin/bash
# Compares the pipeline checker with a search of every interleaving, on seeded random programs.
# Usage: ci/measure/run interleavings [PROGRAMS [FIRST_SEED]]     200000 programs by default
set -euo pipefail
cd "$(dirname "$0")/../.."

cmake -S . -B build -DTILEDIFF_TESTS=ON --log-level=WARNING >&2
cmake --build build --target interleavings >&2
exec build/tests/opt/interleavings/interleavings "${1:-200000}" "${@:2}"
