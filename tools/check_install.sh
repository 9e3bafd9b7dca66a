#!/usr/bin/env bash
# Installs the last commit with `cargo install --git` and from a release archive, deletes every
# copy of its source, and runs a backtest with each, starting from an empty build cache.
#
#   tools/check_install.sh [--debug] [--crates]
#
# --debug builds without optimisation. --crates also installs from the packaged crates, which is
# one more build. Set CARGO_TARGET_DIR to reuse dependencies that are already compiled.
set -euo pipefail

install=(cargo install --locked --quiet)
ways=(git archive)
for option; do
    case $option in
        --debug) install+=(--debug) ;;
        --crates) ways+=(crates) ;;
        *) echo "usage: $0 [--debug] [--crates]" >&2 && exit 2 ;;
    esac
done

work=$(mktemp -d)
# cargo names its own copies of a repository after the repository's folder.
name=pineforge-check-$$
checkout=$work/$name
delete_source() { rm -rf "$checkout" "$work/unpacked" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$name"-*; }
trap 'delete_source; rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}

from_git() {
    "${install[@]}" --root "$work/git" --git "file://$checkout" pineforge
}

from_archive() {
    mkdir -p "$work/archive/bin"
    tar -xzf "$("$checkout/tools/package.sh" "$work/dist" "$work/git/bin/pineforge")" \
        -C "$work/archive/bin" --strip-components=1
}

from_crates() {
    (cd "$checkout" && cargo package --workspace --no-verify --locked --quiet --target-dir "$work/packaged")
    local file crate patches="[patch.crates-io]"
    for file in "$work"/packaged/package/*.crate; do
        crate=$(basename "${file%-[0-9]*}")
        mkdir -p "$work/unpacked/$crate"
        tar -xzmf "$file" -C "$work/unpacked/$crate" --strip-components=1
        [ "$crate" = pineforge ] || patches+=$'\n'"$crate.path = '$work/unpacked/$crate'"
    done
    # The unpacked crates replace those of the registry, which may not have this version yet.
    mkdir "$work/unpacked/.cargo"
    echo "$patches" >"$work/unpacked/.cargo/config.toml"
    (cd "$work/unpacked/pineforge" && cargo fetch --quiet && "${install[@]}" --root "$work/crates" --path .)
}

git clone --quiet "$(dirname "$0")/.." "$checkout"
for way in "${ways[@]}"; do
    echo "== ${SECONDS}s: installing from $way"
    "from_$way"
done
delete_source

cd "$work/archive/bin"
export PINEFORGE_CACHE_DIR=$work/cache
echo "== ${SECONDS}s: killing the first build, then starting two at once"
build=(./pineforge build corpus/examples/sma_cross.pine)
timeout --signal KILL 20 "${build[@]}" || true
"${build[@]}" &
"${build[@]}"
wait $!
for way in "${ways[@]}"; do
    echo "== ${SECONDS}s: running what came from $way"
    "$work/$way/bin/pineforge" run corpus/examples/sma_cross.pine corpus/bars/sample.csv --trades "$work/$way.csv" >/dev/null
    grep -q 'Entry long' "$work/$way.csv"
    cmp "$work/git.csv" "$work/$way.csv"
    "$work/$way/bin/pineforge" doctor
done
echo "== ${SECONDS}s: every installation works"
