#!/usr/bin/env bash
# Start a Dask cluster on loopback, run a command with `--scheduler FILE` added, and stop the cluster.
#     WORKERS=4 configs/on_loopback_cluster.sh kernelyard build configs/nightly.toml
set -euo pipefail

folder=$(mktemp -d)
pids=()

stop() {
    status=$?
    # Asked to stop, a worker can hang if its scheduler is stopping too. Neither holds anything worth saving.
    { kill -KILL "${pids[@]}" || true; wait "${pids[@]}" || true; } 2>/dev/null
    if ((status == 3)); then tail -n 20 "$folder"/*.log >&2; fi
    rm -rf "$folder"
}
trap stop EXIT

# Without these, Dask listens on every interface, and runs whatever is sent to it.
loopback=(--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --scheduler-file "$folder/scheduler.json")

# Dask's profiler would only sample threads that are waiting for a compile process.
export DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=False

dask scheduler "${loopback[@]}" --port 0 >"$folder/scheduler.log" 2>&1 &
pids+=($!)
dask worker "${loopback[@]}" --nthreads "${WORKERS:-$(nproc)}" --no-nanny --local-directory "$folder" \
    >"$folder/worker.log" 2>&1 &
pids+=($!)

"$@" --scheduler "$folder/scheduler.json"
