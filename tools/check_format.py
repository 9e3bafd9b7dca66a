#!/usr/bin/env python3
"""Check that `pineforge fmt` keeps each script's Rust and comments, and changes nothing the second time.

It formats a copy of the folder, libraries and all:

    tools/check_format.py target/release/pineforge corpus --libraries checks/libraries
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# A string can hold `//`, so strings are matched too. This is not pineforge's lexer, so that it checks that one.
STRING_OR_COMMENT = re.compile(rb"""("{3}|'{3}|["'])(?:\\.|.)*?\1|(//[^\r\n]*)""", re.DOTALL)
WHITE_SPACE = re.compile("[\\s\u200b\ufeff]+")


def comments(source: bytes) -> list[bytes]:
    return [comment.rstrip() for _, comment in STRING_OR_COMMENT.findall(source) if comment]


def without_white_space(source: bytes) -> str:
    return WHITE_SPACE.sub("", source.decode(errors="replace"))


def transpile(program: str, folder: Path, script: Path, libraries: Path) -> tuple[int, bytes]:
    command = [program, "transpile", str(folder / script), "--libraries", str(folder / libraries)]
    done = subprocess.run(command, capture_output=True, check=False)
    return done.returncode, done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the pineforge binary")
    parser.add_argument("folder", type=Path, help="a folder of scripts, which is not changed")
    parser.add_argument("--libraries", type=Path, default=Path("libraries"), help="a path within the folder")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="compare the Rust of every Nth script")
    args = parser.parse_args()
    scripts = sorted(path.relative_to(args.folder) for path in args.folder.rglob("*.pine"))
    if not scripts:
        parser.error(f"{args.folder} holds no scripts")

    with tempfile.TemporaryDirectory() as temporary:
        copy = Path(temporary)
        for script in scripts:
            (copy / script).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(args.folder / script, copy / script)
        failures = []
        for options, failure in (([], "some scripts were refused"), (["--check"], "a second pass changes scripts")):
            command = [args.program, "fmt", *options, *(str(copy / script) for script in scripts)]
            if subprocess.run(command, stdout=None if options else subprocess.DEVNULL, check=False).returncode:
                failures.append(failure)

        changed = 0
        for script in scripts:
            before, after = ((folder / script).read_bytes() for folder in (args.folder, copy))
            changed += before != after
            if comments(before) != comments(after) or without_white_space(before) != without_white_space(after):
                failures.append(f"{script}: more than white space changed")

        def both(script: Path) -> list[tuple[int, bytes]]:
            return [transpile(args.program, folder, script, args.libraries) for folder in (args.folder, copy)]

        sample, compared = scripts[:: args.every], 0
        with ThreadPoolExecutor(2) as pool:
            for script, (old, new) in zip(sample, pool.map(both, sample), strict=True):
                compared += old[0] == 0
                if old != new:
                    failures.append(f"{script}: its Rust changed")

    for failure in failures:
        print(failure)
    print(f"{len(scripts)} scripts, {changed} changed, {compared} compared as Rust, {len(failures)} failures")
    return int(bool(failures) or compared == 0)


if __name__ == "__main__":
    sys.exit(main())
