# SPDX-License-Identifier: GPL-2.0-only
"""prepare.py FILE: makes a row's data on the host, which is far quicker than in a guest."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from guest import NOBODY, POSTGRESQL, TABLE_SIZE

# What `sysbench prepare` would make, without a server to talk to.
SBTEST = f"""
CREATE DATABASE sbtest;
USE sbtest;
CREATE TABLE sbtest1 (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL,
                      pad CHAR(60) NOT NULL, KEY (k)) ENGINE = InnoDB;
INSERT INTO sbtest1 SELECT seq, seq, SHA2(seq, 384), SHA1(seq) FROM seq_1_to_{TABLE_SIZE};
"""


def text(output: Path) -> None:
    chance = random.Random(1)
    words = [chance.randbytes(chance.randint(1, 5)).hex() for _ in range(5000)]
    output.write_text(" ".join(chance.choices(words, k=600_000)))


def mariadb(scratch: Path) -> None:
    (scratch / "sbtest.sql").write_text(SBTEST)
    subprocess.run(["mariadb-install-db", "--no-defaults", f"--datadir={scratch}/data",
                    f"--extra-file={scratch}/sbtest.sql", "--skip-name-resolve", "--skip-test-db",
                    "--innodb-log-file-size=16M"], stdout=subprocess.DEVNULL, check=True)


def postgresql(scratch: Path) -> None:
    # initdb refuses to run as root, and another user may not be able to reach the checkout.
    user = NOBODY if os.geteuid() == 0 else None
    shutil.copytree(POSTGRESQL.parents[3], scratch / "usr", symlinks=True)
    if user:
        os.chown(scratch, user, user)
    subprocess.run([scratch / "usr/lib/postgresql/15/bin/initdb", "--no-sync", "--no-locale",
                    "--auth=trust", "--username=postgres", "--wal-segsize=1", "data"],
                   cwd=scratch, user=user, stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    output = Path(sys.argv[1]).resolve()
    if output.name == "text":
        text(output)
        return
    with tempfile.TemporaryDirectory() as scratch:
        {"mariadb": mariadb, "postgresql": postgresql}[output.stem](Path(scratch))
        subprocess.run(["tar", "-cf", output, "-C", scratch, "data"], check=True)


if __name__ == "__main__":
    main()
