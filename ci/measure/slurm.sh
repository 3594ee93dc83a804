#!/bin/bash
# Starts a one-node Slurm, runs docs/examples/slurm_campaign.sh on it with four shards, and checks
# that they give the findings of one unsharded run. The cluster has no authentication, so it listens
# on loopback only, keeps its state in a scratch folder, and ends with this script.
# Usage: ci/measure/run slurm [BUILD]      a build with -DTILEDIFF_TESTS=ON; needs slurm-wlm and iproute2
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "${1:-$root/build}")
export PATH=$build:$PATH:/usr/sbin
faults=conv2d_bias_index_8+conv2d_k_tail+conv2d_padding_without_bias
campaign=(conv2d --target "$build/tests/zoo/libzoo.so:$faults" --seed 2)
cases=2000

scratch=$(mktemp -d)
export SLURM_CONF=$scratch/slurm.conf
daemons=()

fail() {
    echo "slurm: $*" >&2
    tail -n 20 "$scratch"/*.log "$scratch"/sharded/shards/*.log >&2 || true
    exit 1
}

# await COMMAND...      repeats it for up to a minute, until it succeeds
await() {
    local until=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < until)) || return 1
        sleep 0.2
    done
}

has_no_jobs() { [[ -z $(squeue --noheader 2>/dev/null) ]]; }
is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

stop() {
    if ((${#daemons[@]})); then
        has_no_jobs || { scancel --me && await has_no_jobs; } || true
        kill "${daemons[@]}" 2>/dev/null || true
        wait "${daemons[@]}" || true
    fi
    rm -rf "$scratch"
}
trap stop EXIT
trap 'exit 130' INT TERM HUP

start() {
    local ports
    read -ra ports < <(/usr/bin/python3 -c 'import socket
print(*[s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in "ab"]])')
    mkdir "$scratch/state" "$scratch/spool"
    cat >"$SLURM_CONF" <<CONF
ClusterName=tilediff
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=${ports[0]}
SlurmdPort=${ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=localhost Default=YES State=UP
CONF
    slurmctld -D >"$scratch/slurmctld.log" 2>&1 &
    daemons+=($!)
    slurmd -D -N localhost >"$scratch/slurmd.log" 2>&1 &
    daemons+=($!)
    await is_idle || fail "the node did not come up"
    [[ $(ss -Hltn "sport = :${ports[0]} or sport = :${ports[1]}" | grep -c ' 127\.0\.0\.1:') == 2 ]] ||
        fail "Slurm listens beyond loopback"
}

# expect_findings COMMAND...
expect_findings() {
    local status=0
    "$@" || status=$?
    ((status == 1)) || fail "$1 exited with $status"
}

# A merge renames the files, so they are compared by their contents.
findings_in() { cksum "$1"/*.json | cut -d' ' -f1,2 | sort; }
same_findings() { [[ $(findings_in "$1") == "$(findings_in "$2")" ]]; }

command -v slurmctld >/dev/null || fail "install slurm-wlm first"
cd "$scratch"
start
expect_findings "$root/docs/examples/slurm_campaign.sh" 4 sharded "${campaign[@]}" --cases $cases |
    tee merged.txt
expect_findings tilediff fuzz "${campaign[@]}" --cases $cases --out whole >whole.log
expect_findings tilediff fuzz "${campaign[@]}" --cases 20 --out short >short.log

count=$(findings_in whole | wc -l)
((count >= 3)) || fail "three faults gave only $count findings"
grep -q "runs 4; cases $cases," merged.txt || fail "the shards did not run $cases cases together"
same_findings sharded/joined whole || fail "the shards' findings differ from the unsharded run's"
! same_findings sharded/joined short || fail "the comparison passed a campaign that was cut short"
echo "slurm: four shards gave the same $count findings as one run, in $SECONDS s"
