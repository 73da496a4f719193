# SPDX-License-Identifier: GPL-2.0-only
"""Measure kloom and its peers. docs/performance.md describes the method."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import charts
import machine
import manual
import tables
from rows import (DEFAULT_MODES, HELPERS, MODES, OURS, PACKAGES, PEERS, ROW_CALLED, ROWS, Result,
                  Results, Row)

TOP = Path(__file__).resolve().parent.parent.parent
MANUAL = TOP / "docs/performance.md"

# The peers that come from scripts/root, and what each is built with.
BUILT_WITH = {"tokio": "rustc", "libuv": "gcc", "io_uring": "gcc"}


def say(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def is_called(row: Row, name: str) -> bool:
    return f"{row.name}-".startswith(f"{name}-")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help="such as echo-100, or echo for all of its sizes")
    parser.add_argument("--peers", type=str.split, default=PEERS, help="or none")
    parser.add_argument("--modes", type=str.split, default=DEFAULT_MODES)
    parser.add_argument("--report", type=Path, nargs="+", metavar="JSON", default=[],
                        help="measure nothing, and report earlier runs; later figures win")
    parser.add_argument("--output", type=Path, default=TOP / "build/bench", metavar="DIR")
    parser.add_argument("--publish", action="store_true",
                        help="with --report: put the figures in docs/performance.md and beside it")
    arguments = parser.parse_args()
    if arguments.publish and not arguments.report:
        parser.error("--publish takes --report")
    for name in arguments.rows:
        if not any(is_called(row, name) for row in ROWS):
            parser.error(f"there is no row {name!r}; try {' '.join(row.name for row in ROWS)}")
    for given, known in ((arguments.peers, PEERS + ("none",)), (arguments.modes, tuple(MODES))):
        for name in given:
            if name not in known:
                parser.error(f"{name!r} is not one of: {' '.join(known)}")
    return arguments


def plan(arguments: argparse.Namespace) -> dict[str, list[tuple[str, str]]]:
    """Gives each mode's pairs of a row and a runtime, and leaves out a mode that has none."""
    rows = [row for row in ROWS
            if not arguments.rows or any(is_called(row, name) for name in arguments.rows)]
    jobs = {mode: [(row.name, runtime) for row in rows for runtime in row.runtimes_in(mode)
                   if runtime in OURS or runtime in arguments.peers]
            for mode in arguments.modes}
    return {mode: pairs for mode, pairs in jobs.items() if pairs}


def build(programs: set[str]) -> None:
    purposes = ["build", "bench"]
    if programs & BUILT_WITH.keys():
        purposes.append("bench-peers")
    if "st" in programs:
        purposes.append("bench-st")
    subprocess.run(["scripts/packages", *purposes], check=True)
    targets = {*programs, *HELPERS} | ({"sharing.so"} if "scaling" in programs else set())
    # The descriptors of a calling make's job server must stay open.
    subprocess.run(["make", "-s", *(f"build/bench/{name}" for name in targets)],
                   check=True, close_fds=False)


def peers_root() -> Path:
    return Path(output_of("scripts/root", "peers"))


def versions(programs: set[str]) -> dict[str, str]:
    found = {}
    if "go" in programs:
        go = os.environ.get("GO") or str(peers_root() / "usr/bin/go")
        found["go"] = output_of(go, "version").split()[2]
    for peer in sorted(programs & BUILT_WITH.keys()):
        theirs = dict(line.split() for line in (peers_root() / "versions").read_text().splitlines())
        found[PACKAGES[peer]] = theirs[PACKAGES[peer]]
        found |= {f"peers' {package}": theirs[package] for package in (BUILT_WITH[peer], "libc6")}
    installed = [PACKAGES[peer] for peer in ("st", "threads") if peer in programs]
    for package in installed + ["gcc", "wrk", "qemu-system-x86"]:
        found[package] = output_of("dpkg-query", "-Wf", "${Version}", package)
    return found


def progress(result: Result, seconds: float) -> str:
    figures = (f"{key}={tables.number(value)}" for key, value in result.items()
               if isinstance(value, (int, float)))
    return " ".join([f"[{seconds:.0f} s]", result["mode"], result["row"], result["runtime"],
                     *figures, result.get("error", "")])


def command_of(mode: str, jobs: list[tuple[str, str]]) -> list[str]:
    command = [sys.executable, "-B", "selftests/bench/measure.py", mode,
               *(":".join(job) for job in jobs)]
    if mode == "host":
        return command
    memory = max(ROW_CALLED[row].megabytes for row, _ in jobs)
    return ["scripts/vm", *MODES[mode].split(), "--mem", str(memory),
            "--timeout", str(600 + 300 * len(jobs)), "--", *command]


def run_mode(mode: str, jobs: list[tuple[str, str]], run: Result) -> bool:
    """Adds the results to the run, and tells whether all went well."""
    start = time.monotonic()
    if mode == "host":
        run["machines"][mode] = {"host": machine.describe()}
    with subprocess.Popen(command_of(mode, jobs), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          text=True, close_fds=False) as measurer:
        assert measurer.stdout
        for result in map(json.loads, measurer.stdout):
            if "guest" in result:
                run["machines"][mode] = {"host": machine.describe(), "guest": result.pop("guest")}
            run["results"].append(result)
            say(progress(result, time.monotonic() - start))
    return measurer.returncode == 0


def is_still_measured(result: Result) -> bool:
    row = ROW_CALLED.get(result["row"])
    return row is not None and result["runtime"] in row.runtimes_in(result["mode"])


def merge(runs: list[Result]) -> Result:
    """A figure of an older peer keeps its version. Real times of an earlier machine are dropped."""
    newest = {name: text for run in runs for name, text in run["versions"].items()}
    machines = {mode: used for run in runs for mode, used in run.get("machines", {}).items()}
    results = []
    for run in runs:
        for result in filter(is_still_measured, run["results"]):
            package = PACKAGES.get(result["runtime"])
            if run["versions"].get(package) not in (None, newest.get(package)):
                result.setdefault("version", run["versions"][package])
            if run.get("machines", {}).get(result["mode"]) == machines.get(result["mode"]):
                results.append(result)
    return {"versions": newest, "machines": machines,
            "results": list(Results(results).by_key.values())}


def report(run: Result, output: Path) -> str:
    text = tables.render(run)
    output.mkdir(parents=True, exist_ok=True)
    (output / "results.json").write_text(json.dumps(run, indent=1) + "\n")
    (output / "results.md").write_text(text)
    for name, svg in charts.render(Results(run["results"])):
        (output / f"{name}.svg").write_text(svg)
    print(text)
    say(f"the tables, the JSON and the charts are in {output}/")
    return text


def publish(text: str, output: Path) -> None:
    page, unplaced = manual.refresh(MANUAL.read_text(), text)
    MANUAL.write_text(page)
    for path in [output / "results.json", *(output / f"{name}.svg" for name in charts.CHARTS)]:
        if path.exists():
            shutil.copy(path, MANUAL.with_suffix(""))
    for subject in unplaced:
        say(f"{MANUAL.name} has no table that starts with {subject!r}")


def main() -> int:
    arguments = parse_arguments()
    earlier = [json.loads(path.read_text()) for path in arguments.report]
    output = arguments.output.resolve()
    os.chdir(TOP)
    if earlier:
        text = report(merge(earlier), output)
        if arguments.publish:
            publish(text, output)
        return 0
    modes = plan(arguments)
    if not modes:
        say("none of those rows is measured in those modes")
        return 2
    programs = {ROW_CALLED[row].program_of(runtime)
                for jobs in modes.values() for row, runtime in jobs}
    build(programs)
    run = {"versions": versions(programs), "machines": {}, "results": []}
    passed = [run_mode(mode, jobs, run) for mode, jobs in modes.items()]
    report(run, output)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (subprocess.CalledProcessError, OSError, json.JSONDecodeError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
