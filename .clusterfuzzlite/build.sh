#!/bin/bash
# ClusterFuzzLite runs this in the checkout. It sets CC, CXX, CFLAGS, CXXFLAGS and
# LIB_FUZZING_ENGINE, and later runs the programs of OUT in an image without our libraries.
set -euo pipefail
build=$WORK/build

# shellcheck disable=SC2016 # $ORIGIN is for the loader
cmake -S . -B "$build" -DTILEDIFF_FUZZING_ENGINE="$LIB_FUZZING_ENGINE" \
    -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON -DCMAKE_INSTALL_RPATH='$ORIGIN/lib'
cmake --build "$build" --parallel "$(nproc)" --target tilediff_fuzzers
cp "$build"/tilediff-fuzz-* "$OUT"

# Debian and Ubuntu have no static cJSON or SLEEF.
mkdir -p "$OUT/lib"
ldd "$build/tilediff-fuzz-opt" | awk '/lib(cjson|sleef)/ { print $3 }' | xargs cp -L -t "$OUT/lib"

# The service finds a dictionary and seeds by the fuzzer's name.
for parser in case_file profile signature; do
    cp "tests/core/fuzzers/$parser.dict" "$OUT/tilediff-fuzz-$parser.dict"
    (cd "tests/core/fuzzers/$parser" &&
        cmake -E tar cf "$OUT/tilediff-fuzz-${parser}_seed_corpus.zip" --format=zip -- *)
done
