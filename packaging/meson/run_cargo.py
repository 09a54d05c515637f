#!/usr/bin/env python3
"""Builds the static library with Cargo, and copies it to where Meson expects it.

usage: run_cargo.py CARGO OUTPUT [--target RUST_TARGET]
"""

import filecmp
import shutil
import subprocess
import sys
from pathlib import Path


def main(cargo: str, output_name: str, *target: str) -> int:
    output = Path(output_name).resolve()
    target_dir = output.parent / "cargo"
    # Without the shared library, Cargo needs no linker for the target.
    command = [cargo, "rustc", "--locked", "--release", "--lib", "--crate-type=staticlib"]
    # Cargo finds a source archive's crates only from inside the archive's folder.
    source_dir = Path(__file__).resolve().parents[2]
    status = subprocess.call([*command, "--target-dir", str(target_dir), *target], cwd=source_dir)
    if status != 0:
        return status

    built = target_dir.joinpath(*target[1:], "release", output.name)
    # A file that keeps its time spares the project from linking again.
    if not output.exists() or not filecmp.cmp(built, output):
        shutil.copyfile(built, output)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
