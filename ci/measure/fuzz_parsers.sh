#!/bin/bash
# Fuzzes the parsers of case files, profiles and signatures side by side, under ASan and UBSan.
# Usage: ci/measure/run fuzz-parsers [TIME [PARSER...]]     TIME for each, as 600, 30s or 10m (the default)
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ ! ${1:-10m} =~ ^([1-9][0-9]*)([smh]?)$ ]]; then
    echo "fuzz-parsers: \"$1\" is not a time such as 30s, 10m or 2h" >&2
    exit 2
fi
declare -A unit=([s]=1 [m]=60 [h]=3600)
seconds=$((BASH_REMATCH[1] * unit[${BASH_REMATCH[2]:-s}]))
parsers=("${@:2}")
((${#parsers[@]})) || parsers=(case_file profile signature)

build="build-sanitize"
out=$build/fuzz-parsers
cmake -S . -B $build -G Ninja -DCMAKE_C_COMPILER=clang -DTILEDIFF_TESTS=ON \
    -DTILEDIFF_SANITIZE=address,undefined --log-level=WARNING >&2
cmake --build $build --target "${parsers[@]/#/fuzz_}" -- --quiet >&2

# Runs a copy, so that a rebuild does not disturb it. Its corpus stays for the next run.
fuzz() {
    local source=tests/core/fuzzers/$1 TIMEFORMAT='%U %S'
    mkdir -p "$out/$1"
    cp "$build/tests/core/fuzzers/fuzz_$1" "$out/"
    { time "$out/fuzz_$1" -max_total_time="$seconds" -max_len=2048 -timeout=60 \
        -print_final_stats=1 -dict="$source.dict" -artifact_prefix="$out/$1-" \
        "$out/$1" "$source" &>"$out/$1.log"; } 2>"$out/$1.time"
}

declare -A job
for parser in "${parsers[@]}"; do
    fuzz "$parser" &
    job[$parser]=$!
done

status=0
echo "| Parser | Executions | CPU seconds | Found |"
echo "|---|---|---|---|"
for parser in "${parsers[@]}"; do
    found=nothing
    wait "${job[$parser]}" || { found="see $out/$parser.log" status=1; }
    runs=$(awk '/number_of_executed_units/ { print $2 }' "$out/$parser.log")
    echo "| $parser | $runs | $(awk '{ print $1 + $2 }' "$out/$parser.time") | $found |"
done
exit $status
