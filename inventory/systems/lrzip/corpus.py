"""Writes a server's log: words of uneven frequency, numbers, and passages that come again far apart."""

import os
import random
import string
import sys


def main() -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 10))) for _ in range(2000)]
    lines: list[str] = []
    left = 1000 * int(os.environ["KILOBYTES"])
    while left > 0:
        if len(lines) > 100 and rng.random() < 0.01:
            start = rng.randrange(len(lines) - 20)
            passage = lines[start : start + 20]
        else:
            message = " ".join(words[int(len(words) ** rng.random()) - 1] for _ in range(rng.randint(4, 12)))
            passage = [f"{len(lines):08} [{rng.getrandbits(24):06x}] {message}\n"]
        lines += passage
        left -= sum(map(len, passage))
    with open(sys.argv[1], "w") as corpus:
        corpus.writelines(lines)


if __name__ == "__main__":
    main()
