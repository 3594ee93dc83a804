#!/bin/bash
# Replaces the generated cases of corpus/seeds by a greedy cover of the edges of opt and ref.
# Usage: ci/measure/run pick-seeds [CASES [SEED [MOST_WORK]]]
# It generates CASES cases from SEED, and skips those that cost more than MOST_WORK multiply-adds.
set -euo pipefail
cd "$(dirname "$0")/../.."

build=$PWD/build-seeds
mkdir -p "$build"
printf 'src:%s\n' "$PWD/opt/*" "$PWD/ref/*" >"$build/instrumented"
echo 'fun:*' >>"$build/instrumented"
# Unoptimised and never inlined, so that each branch of the source is one edge.
cmake -S . -B "$build" -G Ninja -DCMAKE_C_COMPILER=clang -DTILEDIFF_TESTS=ON --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_EXE_LINKER_FLAGS=-fno-sanitize-link-runtime \
    -DCMAKE_C_FLAGS="-Dalways_inline=unused -DOPT_ROLLED=1 -fsanitize-coverage=trace-pc-guard \
        -fsanitize-coverage-allowlist='$build/instrumented'"
cmake --build "$build" --target pick_seeds -- --quiet

export PICK_SEEDS_MAP=$build/edges
truncate --size 1M "$PICK_SEEDS_MAP"
rm -rf "$build/picked"
"$build/tests/corpus/pick_seeds" "$build/picked" "${1:-20000}" "${2:-1}" "${3:-200000}"

mkdir -p corpus/seeds
find corpus/seeds -regextype posix-extended -regex '.*-[0-9a-f]{8}\.json' -delete
cp -r "$build/picked/." corpus/seeds
echo "pick-seeds: picked $(find "$build/picked" -type f | wc -l) cases"
