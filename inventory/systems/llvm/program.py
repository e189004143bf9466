"""Writes a C program that gives each pass work: loops, invariants, constants, repeated tests and calls."""

import os
import random
import sys

HELPERS = 20


def expression(rng: random.Random, depth: int = 2) -> str:
    if not depth:
        return rng.choice(["a", "b", "c", "k", "data[a & 15]", str(rng.randrange(1, 99))])
    return f"({expression(rng, depth - 1)} {rng.choice('+-*&|^')} {expression(rng, depth - 1)})"


def statement(rng: random.Random) -> str:
    value, target = expression(rng), rng.choice("abc")
    return rng.choice(
        [
            f"{target} += {value} + {value};",
            f"if (k > {rng.randrange(9)}) {target} ^= {value};",
            f"if (a > b) c += {value}; if (a > b) data[1] = c; else data[2] = b;",
            f"for (unsigned i = 0; i < n; i++) data[i] += i * {value};",
            f"{target} = helper{rng.randrange(HELPERS)}(data, {value}, b, 3);",
        ]
    )


def main() -> None:
    rng = random.Random(0)
    with open(sys.argv[1], "w") as program:
        for number in range(HELPERS):
            program.write(
                f"static unsigned helper{number}(unsigned *data, unsigned a, unsigned b, unsigned k) {{\n"
                f"  unsigned c = a + k;\n  return a > b ? {expression(rng)} : {expression(rng)};\n}}\n"
            )
        for number in range(int(os.environ["FUNCTIONS"])):
            body = "\n  ".join(statement(rng) for _ in range(12))
            program.write(
                f"unsigned work{number}(unsigned *data, unsigned n, unsigned a, unsigned b) {{\n"
                f"  unsigned c = 1, k = {rng.randrange(9)};\n  {body}\n  return a + b + c;\n}}\n"
            )


if __name__ == "__main__":
    main()
