# SPDX-License-Identifier: GPL-2.0-only
"""Runs programs that signal their own threads and handle their faults, in the guest."""

import re
import subprocess
import tempfile
from pathlib import Path

from guest import BUILT, TOP, Failure, Figures, Program, digest, numbers

# The JVM would choose its collector by the size of the machine. G1 is a collector with threads.
JAVA = ("/usr/bin/java", "-XX:+UseG1GC", "-Xmx64m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
        "-cp", str(BUILT / "java"))


def run(tasks: bool, *command: str | Path, watched: bool = True) -> tuple[Figures, bytes]:
    program = Program(tasks, *command, watched=watched, stdout=subprocess.PIPE)
    output, _ = program.process.communicate()
    print(output.decode())
    return program.finish(), output


def printing(command: tuple[str, ...], wanted: str, tasks: bool) -> Figures:
    """The native side must print what is wanted too, or both could agree on a failure."""
    figures, output = run(tasks, *command)
    if wanted.encode() not in output:
        raise Failure(f"it did not print '{wanted}'")
    return figures | {"result": digest(output)}


def java(job: str, wanted: str, tasks: bool) -> Figures:
    return printing((*JAVA, "Threads", job), wanted, tasks)


def ruby(tasks: bool) -> Figures:
    script = TOP / "selftests/unmodified/programs/threads.rb"
    return printing(("/usr/bin/ruby", "--disable-gems", str(script)), "SystemStackError]", tasks)


def java_crash(tasks: bool) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "report"
        program = Program(tasks, *JAVA, f"-XX:ErrorFile={path}", "-XX:-CreateCoredumpOnCrash",
                          "Threads", "crash", watched=False)
        program.process.wait()
        program.check(path.exists(), "there is no crash report")
        report = path.read_text(errors="replace")
    facts = [re.search(pattern, report, re.MULTILINE) for pattern in (
        r"^# +SIGSEGV", r'^Current thread .*"culprit"', r"^j +Threads\.lambda\$crash",
        r"^siginfo: .*SEGV_MAPERR.*si_addr: 0x0+$", r"^END\.$")]
    if not all(facts):
        raise Failure(f"the crash report lacks something: {facts}")
    return {"status": program.process.returncode,
            "errors": report.count("error occurred during error reporting")}


def java_pool(tasks: bool) -> Figures:
    program = Program(tasks, *JAVA, "Threads", "pool", watched=False, stdout=subprocess.PIPE)
    assert program.process.stdout
    output = program.process.stdout.readline() + program.process.stdout.readline()
    program.check(output == b"{SocketException=100}\nidle\n", f"it printed {output!r}")
    idle = program.idle_threads()
    program.process.terminate()
    return {"idle": idle, "status": program.process.wait()}


def go(tasks: bool) -> Figures:
    return numbers(run(tasks, BUILT / "cgo", watched=False)[1].decode())


def stress_ng(tasks: bool) -> Figures:
    figures, output = run(tasks, "/usr/bin/stress-ng", "--pthread", "2", "--pthread-max", "32",
                          "--pthread-ops", "256", "--verify", "--stdout", "--temp-path", "/tmp")
    if b" successful run completed" not in output:
        raise Failure("the run was not successful")
    return figures | {"complaints": len(re.findall(rb"stress-ng: (fail|error|warn)", output))}
