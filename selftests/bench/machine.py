# SPDX-License-Identifier: GPL-2.0-only
"""What wall time depends on. It describes the machine that it runs on, host or guest."""

import re
from pathlib import Path

from rows import Result

SYSTEM = Path("/sys/devices/system")


def is_kvm_guest() -> bool:
    clocks = SYSTEM / "clocksource/clocksource0/available_clocksource"
    return "kvm-clock" in clocks.read_text().split()


def describe() -> Result:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {"cpu": model[1] if model else "an unknown CPU",
            "mitigations": {path.name: path.read_text().strip()
                            for path in sorted(SYSTEM.glob("cpu/vulnerabilities/*"))}}
