#!/bin/bash
# Does what ClusterFuzzLite does with .clusterfuzzlite/build.sh, without Docker, on a clone of the
# last commit. Then it plants a fault for each fuzzer to catch. It needs `ci/setup build test`.
# Usage: ci/measure/run clusterfuzzlite [address|undefined [RUNS]]
set -euo pipefail
runs=${2:-5000}

# The service's own settings, less -stdlib=libc++: Debian's libFuzzer is built for libstdc++.
fatal=array-bounds,bool,builtin,enum,function,integer-divide-by-zero,null,object-size,return
fatal+=,returns-nonnull-attribute,shift,signed-integer-overflow,unreachable,vla-bound,vptr
export SANITIZER=${1:-address}
case $SANITIZER in
address) checks="-fsanitize=address -fsanitize-address-use-after-scope" ;;
undefined) checks="-fsanitize=$fatal,unsigned-integer-overflow -fno-sanitize-recover=$fatal" ;;
*) echo "clusterfuzzlite: the sanitizer is address or undefined" >&2 && exit 2 ;;
esac
export CC=clang CXX=clang++ FUZZING_ENGINE=libfuzzer LIB_FUZZING_ENGINE=-fsanitize=fuzzer
CFLAGS="-O1 -fno-omit-frame-pointer -gline-tables-only -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"
export CFLAGS="$CFLAGS $checks -fsanitize=fuzzer-no-link"
export CXXFLAGS=$CFLAGS UBSAN_OPTIONS=silence_unsigned_overflow=1

scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
export SRC=$scratch/src WORK=$scratch/work OUT=$scratch/out
moved=$scratch/moved log=$scratch/log
git clone --quiet -c advice.detachedHead=false "$(dirname "$0")/../.." "$SRC/tilediff"

fail() {
    tail -n 40 "$log" >&2
    echo "clusterfuzzlite: $1" >&2
    exit 1
}

# The fuzzers run from another folder than the one they were built for.
build() {
    mkdir -p "$WORK" "$OUT"
    (cd "$SRC/tilediff" && bash -eu .clusterfuzzlite/build.sh) &>"$log" || fail "build.sh failed"
    rm -rf "$moved"
    mv "$OUT" "$moved"
}

# fuzz NAME RUNS
fuzz() (
    name=tilediff-fuzz-$1
    cd "$(mktemp -d -p "$scratch")"
    flags=(-seed=1337 -runs="$2" -rss_limit_mb=2560 -timeout=25)
    if [[ $1 != opt ]]; then
        cmake -E tar xf "$moved/${name}_seed_corpus.zip" || exit
        flags+=(-dict="$moved/$name.dict")
    fi
    "$moved/$name" "${flags[@]}" . &>"$log"
)

# plant FILE SED-SCRIPT
plant() {
    sed -i "$2" "$SRC/tilediff/$1"
    ! git -C "$SRC/tilediff" diff --quiet -- "$1" || fail "$1 no longer has the place for a fault"
}

declare -A symptoms=([opt]="tilediff: wrong-value" [case_file]="broken: .*reads back equal"
    [profile]="broken: the line that matches" [signature]="broken: a refusal has a column")

build
mv "$SRC" "$SRC.away"
mv "$WORK" "$WORK.away"
for fuzzer in "${!symptoms[@]}"; do
    ldd "$moved/tilediff-fuzz-$fuzzer" >"$log"
    if grep '=>' "$log" | grep -vF "=> $moved/" |
        grep -vE '^\s(libc|libm|libresolv|libgcc_s|libstdc\+\+)\.so'; then
        fail "$fuzzer needs a library that is neither the system's nor in \$OUT"
    fi
    fuzz "$fuzzer" "$runs" || fail "$fuzzer failed on the unchanged source"
    echo "$fuzzer: $(grep '^Done' "$log")"
done
mv "$SRC.away" "$SRC"
mv "$WORK.away" "$WORK"

plant opt/pad/axis.c 's/{1, axis->before}/{1, axis->before - (axis->before == 3)}/'
plant core/case_write.c 's/c->seed);/c->seed \& UINT16_MAX);/'
plant core/profile/match.c 's/!(line->dtypes >> c->dtype & 1)/!line->dtypes/'
plant core/signature/parse.c 's/"column %d: %s"/"at %d: %s"/'
build
for fuzzer in "${!symptoms[@]}"; do
    if fuzz "$fuzzer" 200000 || ! grep -q "${symptoms[$fuzzer]}" "$log"; then
        fail "$fuzzer missed its planted fault"
    fi
    echo "$fuzzer, with a fault: $(grep -m 1 "${symptoms[$fuzzer]}" "$log")"
done
echo "clusterfuzzlite: passed with $SANITIZER in $SECONDS s"
