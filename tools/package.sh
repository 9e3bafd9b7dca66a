#!/usr/bin/env bash
# Writes this system's release archive and its checksum, and prints the archive's path.
#
#   tools/package.sh [--wheel] [FOLDER [BINARY]]
#
# FOLDER is target/dist by default. Without BINARY it builds one in release mode.
# --wheel also writes the Python package's wheel, with the same binary.
set -euo pipefail

wheel=
if [ "${1:-}" = --wheel ]; then wheel=yes && shift; fi
project=$(cd "$(dirname "$0")/.." && pwd)
folder=${1:-$project/target/dist}
binary=${2:-}
host=$(rustc --print host-tuple)
suffix=
[[ $host != *windows* ]] || suffix=.exe

if [ -z "$binary" ]; then
    PINEFORGE_COMMIT=$(git -C "$project" rev-parse HEAD) cargo build --release --locked --bin pineforge \
        --manifest-path "$project/Cargo.toml" --target-dir "$project/target"
    binary=$project/target/release/pineforge$suffix
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=pineforge-$("$binary" --version | cut -d' ' -f2)-$host
contents=$work/$name
mkdir -p "$contents/corpus" "$contents/completions" "$folder"
cp "$binary" "$contents/pineforge$suffix"
cp -R "$project"/{LICENSE,README.md,CHANGELOG.md,CONTRIBUTING.md,docs} "$contents"
cp -R "$project"/corpus/{examples,bars,tutorial} "$contents/corpus"
for pair in bash:pineforge.bash zsh:_pineforge fish:pineforge.fish powershell:pineforge.ps1; do
    "$binary" completions "${pair%:*}" >"$contents/completions/${pair#*:}"
done

if [ "$wheel" ]; then
    PINEFORGE_BINARY=$contents/pineforge$suffix python -m pip wheel --quiet --no-deps --wheel-dir "$folder" "$project/python"
fi

cd "$folder"
tar -C "$work" -czf - "$name" >"$name.tar.gz"
if hash sha256sum 2>/dev/null; then checksum=(sha256sum); else checksum=(shasum -a 256); fi
"${checksum[@]}" "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$PWD/$name.tar.gz"
