#!/usr/bin/env bash
# Measures the CPU time of the README's first command, in a fresh clone with an empty build cache.
#
#   tools/bench_first_build.sh REVISION...
#
# The revisions build at the same time, so that a machine whose speed drifts slows them alike.
# Crates are downloaded beforehand.
set -euo pipefail

[ $# -gt 0 ] || { echo "usage: $0 REVISION..." >&2 && exit 2; }
project=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset CARGO_TARGET_DIR

first_command() {
    PINEFORGE_CACHE_DIR=$PWD/cache cargo run --quiet --release -- run corpus/examples/sma_cross.pine corpus/bars/sample.csv
}

for number in $(seq $#); do
    git clone --quiet "$project" "$work/$number"
    git -C "$work/$number" checkout --quiet "$(git -C "$project" rev-parse "${!number}")"
    (cd "$work/$number" && cargo fetch --quiet)
done

builds=()
for number in $(seq $#); do
    (
        cd "$work/$number"
        TIMEFORMAT="${!number}: %U s user, %S s system, %R s in all"
        time first_command >log 2>&1 || { cat log && exit 1; }
    ) &
    builds+=($!)
done
for build in "${builds[@]}"; do wait "$build"; done
