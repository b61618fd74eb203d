"""The command `python -m benchmarks`: runs one benchmark or all of them, and prints the figures."""

import argparse
import os
import platform
from importlib import import_module
from pkgutil import iter_modules

import benchmarks

NAMES = [one.name for one in iter_modules(benchmarks.__path__) if not one.ispkg and one.name != "__main__"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure a real installation.")
    parser.add_argument("name", nargs="?", choices=NAMES, help="without one, all of them run")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of work")
    options = parser.parse_args()
    print(_conditions())
    for name in [options.name] if options.name else NAMES:
        benchmark = import_module(f"benchmarks.{name}")
        print(f"\n{name}: {benchmark.__doc__}")
        for label, figure in benchmark.measure(options.scale):
            print(f"  {label:<38}{figure}", flush=True)


def _conditions() -> str:
    database = "PostgreSQL" if os.environ.get("DATABASE_URL") else "SQLite"
    worker = "a worker over Redis" if os.environ.get("REDIS_URL") else "the worker inside"
    return f"{database}, {worker}, Python {platform.python_version()}, {os.cpu_count()} cores"


main()
