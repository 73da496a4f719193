# SPDX-License-Identifier: GPL-2.0-only
"""Runs threaded programs in guests, natively and as tasks, and fails where a target is missed.

Each side of each row has a guest of its own. Figures and logs are in build/unmodified/results/.
"""

import argparse
import hashlib
import inspect
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from guest import BUILT, TOP, Figures
from rows import ROWS, Figure

HERE = Path(__file__).resolve().parent
RESULTS = BUILT / "results"
DIFFERENCES = TOP / "docs/run.md"
MOST_DIFFERENCES = 15


def prepare(names: list[str], sides: list[str]) -> None:
    packages = {purpose for name in names for purpose in ROWS[name].packages}
    targets = {f"build/unmodified/{built}" for name in names for built in ROWS[name].built}
    if "tasks" in sides:
        packages.add("tools")
        targets |= {"lib", "build/kloom"}
    subprocess.run(["scripts/packages", "build", "vm", *packages], check=True)
    if targets:
        # The open descriptors are those of a calling make's job server.
        subprocess.run(["make", "-s", *sorted(targets)], close_fds=False, check=True)
    RESULTS.mkdir(parents=True, exist_ok=True)


def result_of(name: str, side: str) -> Path:
    """The file's name has a digest of the method, so that an outdated result is never used."""
    row = ROWS[name]
    method = hashlib.sha256(f"{row.measure.args} {row.vm}".replace(str(TOP), "").encode())
    sources = [Path(inspect.getfile(row.measure.func)), HERE / "guest.py"]
    if row.built:
        sources += [HERE / "prepare.py", *sorted(HERE.glob("programs/*.*"))]
    for source in sources:
        method.update(source.read_bytes())
    return RESULTS / f"{name}.{side}.{method.hexdigest()[:8]}.json"


def measure(name: str, side: str, seconds: int) -> Figures | None:
    result = result_of(name, side)
    log = RESULTS / f"{name}.{side}.log"
    result.unlink(missing_ok=True)
    start = time.monotonic()
    with log.open("w") as output:
        status = subprocess.call(
            ["scripts/vm", *ROWS[name].vm.split(), "--mem", "4096", "--timeout", str(seconds),
             "--", sys.executable, "-B", HERE / "rows.py", name, side, result],
            stdin=subprocess.DEVNULL, stdout=output, stderr=output, close_fds=False)
    print(f"{name}, {side}: took {time.monotonic() - start:.0f} s")
    lines = log.read_text(errors="replace").splitlines()
    shown = lines[-20:] if status else [line for line in lines if line.startswith("kloom run: ")]
    for line in shown:
        print(f"     | {line}")
    if status:
        result.unlink(missing_ok=True)
        print(f"FAIL with status {status}; see {log.relative_to(TOP)}")
    return load(result)


def load(result: Path) -> Figures | None:
    return dict(json.loads(result.read_text())) if result.exists() else None


def show(verdict: str, label: str, native: float | str, tasks: float | str, note: str = "") -> None:
    cells = (value if isinstance(value, str) else f"{value:,.{0 if value % 1 == 0 else 1}f}"
             for value in (native, tasks))
    print(f"{verdict:4} {label:34}", *(f"{cell:>13}" for cell in cells), f" {note}".rstrip())


def judge(figure: Figure, native: float | str, tasks: float | str) -> tuple[bool, str]:
    if figure.as_native:
        return tasks == native, "as native"
    if figure.most_of_native is not None:
        ratio = float(tasks) / float(native)
        return ratio <= figure.most_of_native, f"at most {figure.most_of_native}: {ratio:.3f}"
    if figure.most is not None:
        return float(tasks) <= figure.most, f"at most {figure.most:,}"
    if figure.least is not None:
        return float(tasks) >= figure.least, f"at least {figure.least:,}"
    return True, ""


def compare_figures(name: str, native: Figures, tasks: Figures) -> bool:
    passed = True
    for figure in ROWS[name].figures:
        values = native.get(figure.key, ""), tasks.get(figure.key, "")
        met, target = judge(figure, *values) if tasks else (True, "")
        show(target and ("ok" if met else "FAIL"), figure.label, *values, target)
        passed &= met
    return passed


def is_listed(case: str) -> bool:
    """Whether the page of differences names the case, with or without its class and module."""
    page = DIFFERENCES.read_text() if DIFFERENCES.exists() else ""
    return any(case.endswith(f".{name}") for name in re.findall(r"`([\w.]+)`", page))


def compare_cases(native: Figures, tasks: Figures, differing: list[str]) -> bool:
    passes = [list(side.values()).count("passed") for side in (native, tasks)]
    show("", "cases that passed", passes[0], passes[1])
    show("", "cases in all", len(native), len(tasks))
    cases = [case for case in native if tasks and tasks.get(case) not in (native[case], "passed")]
    for case in cases:
        verdict = "ok" if is_listed(case) else "FAIL"
        show(verdict, "a case", native[case], tasks.get(case, "not run"), case)
    differing += cases
    return all(map(is_listed, cases))


def run_row(name: str, options: argparse.Namespace, differing: list[str]) -> bool:
    native = None if "native" in options.sides else load(result_of(name, "native"))
    native = native or measure(name, "native", options.timeout)
    tasks = measure(name, "tasks", options.timeout) if "tasks" in options.sides else {}
    if native is None or tasks is None:
        return False
    show("", name, "native", "tasks")
    if ROWS[name].figures:
        return compare_figures(name, native, tasks)
    return compare_cases(native, tasks, differing)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"rows: {' '.join(ROWS)}")
    parser.add_argument("rows", nargs="*", help="each a row, or what comes before its hyphen")
    parser.add_argument("--sides", type=str.split, default=["tasks"],
                        help="native, tasks or both; native is measured anyway if none is kept")
    parser.add_argument("--timeout", type=int, default=1200, help="seconds for each guest")
    options = parser.parse_args()
    if not options.sides or set(options.sides) - {"native", "tasks"}:
        parser.error("--sides takes native, tasks or both")
    options.names = [] if options.rows else list(ROWS)
    for word in options.rows:
        names = [name for name in ROWS if word in (name, name.split("-")[0])]
        if not names:
            parser.error(f"there is no row '{word}'; there are: {' '.join(ROWS)}")
        options.names += names
    return options


def main() -> None:
    options = parse_options()
    os.chdir(TOP)
    prepare(options.names, options.sides)
    differing: list[str] = []
    verdicts = []
    for name in options.names:
        verdicts.append(run_row(name, options, differing))
        print(flush=True)
    if len(differing) > MOST_DIFFERENCES:
        print(f"FAIL {len(differing)} cases differ from native, and {MOST_DIFFERENCES} may")
        verdicts.append(False)
    print(f"{verdicts.count(True)} passed, {verdicts.count(False)} failed")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
