#!/usr/bin/env python3
"""Check that optimisation changes no result: trades, metrics, plots, drawings, alerts, logs or errors.

Each script runs with and without outputs, with its signals in short blocks, and with PINEFORGE_UNOPTIMISED=1. Every
number must be the same to the last bit. Arguments after `--` follow the script, starting with the bars:

    tools/compare_unoptimised.py target/release/pineforge corpus/examples/*.pine -- corpus/bars/sample.csv
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

# These describe the build or the time that it took.
IGNORED_FIELDS = {"elapsed_seconds", "diagnostics", "fingerprint"}


def results(command: list[str], *, outputs: bool, **variables: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder:
        plots = Path(folder, "plots.csv")
        options = ["--json", *(["--all-outputs", "--plots", str(plots)] if outputs else [])]
        environment = os.environ | variables
        done = subprocess.run([*command, *options], env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            return {"error": (done.returncode, done.stderr[done.stderr.find("error") :])}
        # Numbers stay text, so that 0.0 and -0.0 differ.
        report: dict[str, object] = json.loads(done.stdout, parse_float=str)
        report = {field: value for field, value in report.items() if field not in IGNORED_FIELDS}
        return report | ({"plot values": plots.read_text()} if outputs else {})


def compare(program: str, arguments: list[str], script: str) -> tuple[bool, list[str]]:
    """Returns whether the script ran to its end, and the fields that differ."""
    command = [program, "run", script, *arguments]
    expected = results(command, outputs=True, PINEFORGE_UNOPTIMISED="1")
    runs = [results(command, outputs=outputs) for outputs in (False, True)]
    runs.append(results(command, outputs=False, PINEFORGE_BLOCK_LENGTH="37"))
    different = {field for run in runs for field, value in run.items() if value != expected.get(field)}
    return "error" not in expected, sorted(different)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the pineforge binary")
    parser.add_argument("scripts", nargs="+")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, arguments = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if not arguments:
        parser.error("give the bars after `--`")

    finished = failures = 0
    with ProcessPoolExecutor() as pool:
        outcomes = pool.map(partial(compare, args.program, arguments), args.scripts)
        for script, (has_finished, different) in zip(args.scripts, outcomes, strict=True):
            finished += has_finished
            if different:
                failures += 1
                print(f"{script} differs in {', '.join(different)}", flush=True)
    print(f"{len(args.scripts) - failures} of {len(args.scripts)} scripts agree; {finished} ran to their end")
    return int(failures > 0 or finished == 0)


if __name__ == "__main__":
    sys.exit(main())
