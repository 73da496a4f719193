# SPDX-License-Identifier: GPL-2.0-only
"""Runs a module of CPython's own tests, in the guest."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from guest import TOP, Failure, Figures

REPORT = Path("/dev/shm/report.xml")


def outcome(case: ElementTree.Element) -> str:
    marks = [mark.tag for mark in case if mark.tag in ("skipped", "failure", "error")]
    return marks[0] if marks else "passed"


def run_module(module: str, tasks: bool) -> Figures:
    """Gives the outcome of each case."""
    # Without --stats, since many cases want the programs that they start to print nothing.
    prefix = [str(TOP / "build/kloom"), "run", "--"] if tasks else []
    status = subprocess.call([*prefix, sys.executable, "-u", "-m", "test", "--verbose",
                              "--timeout=1000", f"--junit-xml={REPORT}", module],
                             cwd=REPORT.parent)
    cases = ElementTree.parse(REPORT).findall(".//testcase") if REPORT.exists() else []
    if status < 0 or not cases:
        raise Failure(f"{module} crashed or hung, with status {status}")
    return {case.attrib["name"]: outcome(case) for case in cases}
