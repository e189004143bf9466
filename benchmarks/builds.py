"""How often SQLite is compiled by campaigns that share builds. A `cc` on the PATH counts, and hands on."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common import answer, print_table

CAMPAIGN = "[system]\nuse = 'sqlite'\nshare_builds = true\n[measure]\nrepeats = 1\n"
CAMPAIGN += "[stop]\nrule = 'budget'\nmax_configurations = 3"


def campaigns(folder: Path) -> Iterator[list[object]]:
    log, compiler = folder / "log", folder / "cc"
    script = f'#!/bin/sh\ncase "$*" in *speedtest1*) echo >> {log};; esac\nexec {shutil.which("cc")} "$@"\n'
    compiler.write_text(script)
    compiler.chmod(0o755)
    (folder / "c.toml").write_text(CAMPAIGN)
    os.environ.update(PATH=f"{folder}:{os.environ['PATH']}", XDG_CACHE_HOME=str(folder))
    for name in ("The first", "The second", "After a source file changed", "After the compiler changed"):
        if "source" in name:
            with next(folder.glob("perfcamp/data/*/speedtest1.c")).open("a") as source:
                source.write("/* changed */\n")
        if "compiler" in name:
            compiler.write_text(script + "# newer\n")
        log.write_text("")
        started, status = time.monotonic(), answer("run", folder / "c.toml", "--dir", folder / name)
        yield [name, status["measured"], len(log.read_text()), f"{time.monotonic() - started:.0f} s"]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Campaign", "Measured", "Builds", "Time"], campaigns(Path(folder)))


if __name__ == "__main__":
    main()
