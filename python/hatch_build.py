"""Puts the `pineforge` binary in the wheel, and tags the wheel with the systems that it runs on.

PINEFORGE_BINARY names a binary to use. Without it, cargo builds one from the checkout.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.version import Version


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        checkout, given = Path(self.root).parent, os.environ.get("PINEFORGE_BINARY")
        binary = checked_binary(Path(given)) if given else build(checkout)
        binary_version = subprocess.run(
            [binary, "--version"], stdout=subprocess.PIPE, text=True, check=True
        ).stdout.split()[-1]
        if Version(binary_version) != Version(self.metadata.version):
            sys.exit(f"{binary} is pineforge {binary_version}, but the package is {self.metadata.version}")

        name = "pineforge.exe" if os.name == "nt" else "pineforge"
        files = build_data["force_include_editable" if version == "editable" else "force_include"]
        files[str(binary)] = f"pineforge.bin/{name}"
        build_data["extra_metadata"][str(checkout / "LICENSE")] = "LICENSE"
        build_data.update(pure_python=False, tag=f"py3-none-{platform_tag(binary)}")


def checked_binary(binary: Path) -> Path:
    if not (binary.is_absolute() and binary.is_file()):
        sys.exit(f"PINEFORGE_BINARY must be the absolute path of a pineforge binary, not {binary}")
    return binary


def build(checkout: Path) -> Path:
    if not (checkout / "Cargo.toml").is_file():
        sys.exit("the package is built inside pineforge's checkout, and there is no Cargo.toml above it")
    if not shutil.which("cargo"):
        sys.exit("building pineforge needs cargo: install Rust from https://rustup.rs, or install a wheel")
    command = ["cargo", "build", "--release", "--locked", "--bin=pineforge", "--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=checkout, stdout=subprocess.PIPE, check=True).stdout
    return next(Path(path) for line in output.splitlines() if (path := json.loads(line).get("executable")))


def platform_tag(binary: Path) -> str:
    machine = platform.machine()
    if sys.platform == "linux":
        # The newest version of glibc that any of its symbols asks for.
        minors = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary.read_bytes())]
        return f"manylinux_2_{max(*minors, 17)}_{machine}" if minors else f"linux_{machine}"
    if sys.platform == "darwin":
        # Since macOS 11, a tag names only the major version.
        major, _, minor = os.environ.get("MACOSX_DEPLOYMENT_TARGET", "11").partition(".")
        return f"macosx_{max(11, int(major) + (minor.strip('0.') != ''))}_0_{machine}"
    return re.sub(r"[-.]", "_", sysconfig.get_platform())
