#!/bin/bash
# Times each engine on the two faults of tests/cli/hidden.c that need four exact parameter values.
# It needs perf (linux-perf), since the shell's `time` misses AFL++'s processes.
# Usage: ci/measure/run exact-values [--build FOLDER] [--seeds N] [--cases N] [--blind-cases N] [--jobs N]
set -euo pipefail
cd "$(dirname "$0")/../.."

declare -A option=([--build]=build [--seeds]=5 [--cases]=100000 [--blind-cases]=100000 [--jobs]=1)
while (($#)); do
    if [[ ! -v option[$1] || $# -lt 2 ]]; then
        sed -n 's/^# Usage/Usage/p' ci/measure/exact_values.sh >&2
        exit 2
    fi
    option[$1]=$2
    shift 2
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

source=(-O2 -shared -fPIC -Icore/include tests/cli/hidden.c)
clang -fsanitize=fuzzer-no-link "${source[@]}" -o "$work/libfuzzer.so"
AFL_QUIET=1 AFL_LLVM_CMPLOG=1 afl-clang-fast "${source[@]}" -o "$work/afl.so"
cc "${source[@]}" -o "$work/builtin.so"

# cell ENGINE FAULT SEED CASES
cell() {
    local status=0 mine=$work/$1-$2-$3
    perf stat -x , -e task-clock -o "$mine.time" "${option[--build]}/tilediff" fuzz --engine "$1" \
        --target "$work/$1.so:$2" --seed "$3" --cases "$4" --fail-fast --out "$mine.out" \
        >"$mine.log" 2>&1 || status=$?
    ((status <= 1)) || { cat "$mine.log" >&2 && exit 1; }
    ((status == 1)) || printf ' none in'
    awk -F , '/task-clock/ { printf " %.1f s", $1 / 1000 }' "$mine.time"
    printf ' (%s) |' "$(sed -n 's/ cases* in .*//p' "$mine.log" | tail -1)"
}

seeds=$(seq "${option[--seeds]}")
for engine in libfuzzer afl builtin; do
    limit=${option[--cases]}
    [[ $engine != builtin ]] || limit=${option[--blind-cases]}
    for fault in steps merged; do
        for seed in $seeds; do
            (($(jobs -rp | wc -l) < ${option[--jobs]})) || wait -n
            cell "$engine" "$fault" "$seed" "$limit" >"$work/$engine-$fault-$seed.cell" &
        done
    done
done
wait
for cell in "$work"/*.cell; do
    [[ -s $cell ]] || exit 1 # its campaign broke, and has said why
done

echo "| Engine | Fault |$(for seed in $seeds; do printf ' Seed %s |' "$seed"; done)"
echo "|---|---|$(for seed in $seeds; do printf -- '---|'; done)"
for engine in libfuzzer afl builtin; do
    for fault in steps merged; do
        echo "| $engine | \`$fault\` |$(for seed in $seeds; do cat "$work/$engine-$fault-$seed.cell"; done)"
    done
done
