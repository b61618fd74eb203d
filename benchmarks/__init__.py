"""Benchmarks that run against a real installation, with `python -m benchmarks [NAME]`.

Each module is one benchmark. Its docstring is printed as its heading, and its `measure(scale)` yields a label
and a figure for each result. `kit/` has what they share.
"""
