"""The peak memory of a campaign of 100 configurations, on a small space and on huge ones."""

import tempfile
from pathlib import Path

from benchmarks.common import measured, print_table


def trial(options: int, values: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        lines = ["constraints = ['o0 > 1 or o1 > 1']", "[options]"]
        lines += [f"o{n} = {{ min = 1, max = {values} }}" for n in range(options)]
        lines += ["[system]", "run = 'true {o*}'", "[stop]", "rule = 'budget'", "max_configurations = 100"]
        Path(folder, "c.toml").write_text("\n".join(lines))
        _, megabytes = measured("run", Path(folder, "c.toml"), "--dir", Path(folder, "results"))
    return [f"{values**options:.0e}", f"{options} of {values:,} values", f"{megabytes:.0f}"]


def main() -> None:
    print_table(
        ["Configurations", "Options", "Peak MB"], (trial(*one) for one in ((3, 10), (3, 10**10), (30, 10)))
    )


if __name__ == "__main__":
    main()
