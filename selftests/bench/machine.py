# SPDX-License-Identifier: GPL-2.0-only
"""Describes the machine that this runs on, host or guest, since wall time depends on it."""

import os
import re
from pathlib import Path

from rows import Result

SYSTEM = Path("/sys/devices/system")


def is_kvm_guest() -> bool:
    clocks = SYSTEM / "clocksource/clocksource0/available_clocksource"
    return "kvm-clock" in clocks.read_text().split()


def name_of_cpu() -> str:
    """A virtual CPU's name is often vague, so the name gets the family and the model too."""
    fields = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if not fields.keys() >= {"model name", "cpu family", "model"}:
        return "an unknown CPU"
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def describe() -> Result:
    return {"cpu": name_of_cpu(), "kernel": os.uname().release,
            "mitigations": {path.name: path.read_text().strip()
                            for path in sorted(SYSTEM.glob("cpu/vulnerabilities/*"))}}
