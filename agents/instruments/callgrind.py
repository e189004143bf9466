"""valgrind's callgrind, which counts the instructions of each function on any machine."""

from collections import Counter
from pathlib import Path

from .instrument import Instrument

Costs = Counter[tuple[str, str]]  # by function, and the file that has it


class Callgrind(Instrument[Costs]):
    """A child would inherit its parent's counts, so those are written out before each fork."""

    def is_usable(self) -> bool:
        return self.output_of(["valgrind", "--version"]) is not None

    def prefix(self, stem: Path) -> list[str]:
        name = str(stem).replace("%", "%%")
        return [
            *("valgrind", "--tool=callgrind", "--trace-children=yes", "--dump-before=fork", "--vgdb=no"),
            *("--compress-strings=no", "--compress-pos=no", "--dump-line=no"),
            *(f"--callgrind-out-file={name}-%p.out", f"--log-file={name}-%p.log"),
        ]

    def read(self, output: Path) -> Costs:
        costs: Costs = Counter()
        for path in output.glob("*.out*"):
            function, file, is_call = "", "", False
            with path.open(errors="replace") as lines:
                for line in lines:
                    if line.startswith("fn="):
                        function = line[3:].strip().partition("'")[0]  # which marks a level of recursion
                    elif line.startswith("ob="):
                        file = Path(line[3:].strip()).name
                    elif line[:1].isdigit() and not is_call and len(fields := line.split()) > 1:
                        costs[function, file] += int(fields[-1])
                    is_call = line.startswith("calls=")  # the next line has the cost of the function called
        return costs
