"""Measurements behind the figures in docs/benchmarks.md. Run one with `python -m benchmarks.NAME`.

Install the extra `benchmarks` in a virtual environment of its own, since Extra-P needs NumPy 1, on which
`make lint` fails.
"""
