#!/bin/bash
# One campaign under GNU parallel, joined into OUT/joined. Exits with the highest status of a shard,
# or of the merge.
#   PATH=$PWD/build:$PATH docs/examples/parallel_campaign.sh 4 nightly conv2d --cases 20000
# Usage: parallel_campaign.sh SHARDS OUT [ARGUMENT OF tilediff fuzz...]
set -euo pipefail
shards=$1 out=$2
mkdir -p "$out/shards"

# For other machines that see the same paths, add --sshlogin HOST,HOST --workdir .
seq 0 $((shards - 1)) |
    parallel --quote --joblog "$out/shards/jobs.log" --results "$out/shards/{}.log" \
        tilediff fuzz "${@:3}" --shard "{}/$shards" --out "$out/shards/{}" >/dev/null || true

merged=0
tilediff corpus merge "$out/shards" --out "$out/joined" || merged=$?
# The log's columns 7 and 8 are a job's exit status and the signal that killed it.
awk -v worst="$merged" \
    'NR > 1 { status = $8 ? 4 : $7; if (status > worst) worst = status } END { exit worst }' \
    "$out/shards/jobs.log"
