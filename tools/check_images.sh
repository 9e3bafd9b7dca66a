#!/usr/bin/env bash
# Builds both images with podman and runs them, with no image registry.
#
#   tools/check_images.sh [BINARY]
#
# With BINARY the images take that pineforge; without it they compile one, which is far slower.
# Run it as root on Debian or Ubuntu. It installs podman and debootstrap if they are missing, and
# keeps its base image, localhost/pineforge-check-base, for next time.
set -euo pipefail

binary=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
work=$(mktemp -d)
release=localhost/pineforge-check-release:$$
mcp=localhost/pineforge-check-mcp:$$
base=localhost/pineforge-check-base:$(rustc -vV | cat - /etc/os-release | sha256sum | cut -c1-12)
isolated=(--runtime runc --network none --ulimit nofile=1024:1024 --ulimit nproc=1024:1024)
trap 'podman rmi --ignore "$release" "$mcp" >/dev/null; rm -rf --one-file-system "$work"' EXIT

step() { echo "== ${SECONDS}s: $*"; }

install_tools() {
    hash podman runc debootstrap jq 2>/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends podman runc debootstrap jq
}

# Makes the base image from this system's Rust and OS release, so that BINARY finds the C library that it needs.
import_base() {
    podman image exists "$base" && return
    local root=$work/root sysroot host
    sysroot=$(rustc --print sysroot)
    host=$(rustc --print host-tuple)
    debootstrap --variant=minbase --include=gcc,libc6-dev \
        "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$root" >"$work/log" || { tail "$work/log"; return 1; }
    rm -rf "$root"/var/cache/apt "$root"/var/lib/apt/lists "$root"/usr/share/{doc,locale,man}
    (cd "$sysroot" && cp -a --parents bin/cargo bin/rustc lib/*.so* "lib/rustlib/$host" "$root/usr/local")
    tar -C "$root" -cf "$work/base.tar" .
    podman import --quiet --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
        --change 'ENV CARGO_NET_OFFLINE=true' "$work/base.tar" "$base"
}

build_images() {
    local context=. options=()
    if [ -n "$binary" ]; then
        context=$work/context
        install -D "$binary" "$context/pineforge"
        options+=(--build-arg BINARY=prebuilt)
        # If BINARY has built a runtime here, cargo in the image need not start from nothing.
        if cp -a "$("$binary" cache --json | jq -r .path)/v1/workshops" "$work"; then
            options+=(--volume "$work/workshops:/cache/v1/workshops")
        fi
    fi
    # One runtime is enough to check, and each takes minutes.
    local cpu=x86-64
    grep -qw avx2 /proc/cpuinfo && cpu=x86-64-v3
    # This system's downloaded crates are mounted during the build only, so the finished images have none.
    cargo fetch --locked --quiet
    options+=(--volume "${CARGO_HOME:-$HOME/.cargo}/registry:/root/.cargo/registry:ro")
    options+=(--build-arg "BASE=$base" --build-arg "CPUS=$cpu" --file docker/Dockerfile --pull=never --layers)
    podman build "${isolated[@]}" "${options[@]}" --target release --tag "$release" "$context"
    podman build "${isolated[@]}" "${options[@]}" --target mcp --tag "$mcp" --quiet "$context"
}

run() { podman run --rm --pull=never "${isolated[@]}" "$@"; }

# exits CODE ARGUMENTS...: runs a container, and leaves its stdout in $work/out.
exits() {
    local expected=$1 code=0
    shift
    run "$@" >"$work/out" 2>"$work/err" || code=$?
    if [ "$code" != "$expected" ] || grep -q 'Building the runtime' "$work/err"; then
        cat "$work/err"
        echo "FAILED: exit $code (expected $expected), or the runtime was rebuilt: $*"
        return 1
    fi
}

prints() {
    jq --exit-status "$@" "$work/out" >/dev/null && return
    head -c 2000 "$work/out"
    echo "FAILED: the output does not satisfy $*"
    return 1
}

check_release() {
    local mount=(--volume "$work/in:/in:ro")
    exits 0 "${mount[@]}" "$release"
    prints '.engine == "pineforge" and .summary.total_trades > 0'
    [ "$(wc -l <"$work/out")" = 1 ]
    trades=$(jq .summary.total_trades "$work/out")

    exits 0 "${mount[@]}" --user 4321:4321 --read-only --tmpfs /tmp:exec,mode=1777 \
        --env 'PINEFORGE_INPUTS={"Fast": 5}' "$release"
    prints ".applied_inputs.Fast == \"5\" and .summary.total_trades > $trades"
    exits 4 "${mount[@]}" --env 'PINEFORGE_INPUTS={"Absent": 5}' "$release"
    prints '.code == "setting_rejected"'
    exits 2 "$release"
    exits 0 --entrypoint id "$release" -u
    prints '. == 10001'
    exits 0 "$release" doctor --json
    prints .ok
}

check_mcp() {
    local mount=(--volume "$work/in:/work")
    exits 0 "${mount[@]}" "$mcp" check strategy.pine --json
    prints .ok

    local hello='{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"check","version":"1"}}'
    local call
    call=$(jq -cn --rawfile source "$work/in/strategy.pine" \
        '{name: "backtest_pine", arguments: {$source, ohlcv_csv_path: "/work/ohlcv.csv"}}')
    : >"$work/out"
    {
        echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":'"$hello"'}'
        echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'
        echo '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":'"$call"'}'
        # The server stops when its input ends.
        for _ in $(seq 300); do grep -q '"id":2' "$work/out" && break; sleep 1; done
    } | exits 0 --interactive "${mount[@]}" "$mcp"
    prints "select(.id == 2) | .result.content[0].text | fromjson | .summary.total_trades == $trades"
}

step "tools and base image"
install_tools
import_base
step "building the images"
build_images

# Owned by root, so the containers can read it but not write to it.
install -D -m 644 corpus/examples/sma_cross.pine "$work/in/strategy.pine"
head -n 673 corpus/bars/sample.csv >"$work/in/ohlcv.csv"
chmod -R a+rX "$work/in"
step "the release image"
check_release
step "the MCP image"
check_mcp
step "both images work"
