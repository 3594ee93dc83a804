#!/bin/bash
# One campaign as a Slurm job array, joined into OUT/joined. Nodes must see tilediff, the target and
# OUT at the same paths. Exits with the highest status of a shard, or of the merge.
#   PATH=$PWD/build:$PATH docs/examples/slurm_campaign.sh 4 nightly conv2d --cases 20000
# Usage: slurm_campaign.sh SHARDS OUT [ARGUMENT OF tilediff fuzz...]
set -euo pipefail
shards=$1 out=$2
mkdir -p "$out/shards"

# Add your site's flags, such as --partition and --gres. --signal lets a shard that runs into the
# job's time limit write its summary.
status=0
sbatch --wait --job-name=tilediff --array="0-$((shards - 1))" --signal=B:TERM@60 \
    --output="$out/shards/%a.log" /dev/stdin "$out/shards" "${@:3}" <<'JOB' || status=$?
#!/bin/bash
exec tilediff fuzz "${@:2}" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
    --jobs "${SLURM_CPUS_PER_TASK:-1}" --out "$1/$SLURM_ARRAY_TASK_ID"
JOB

merged=0
tilediff corpus merge "$out/shards" --out "$out/joined" || merged=$?
exit $((merged > status ? merged : status))
