"""What runs on a worker: build, cache, run, time, clean up. Plain data in, plain data out.

Imports within the package are relative, since a host loads it alone, and under another name.
"""
