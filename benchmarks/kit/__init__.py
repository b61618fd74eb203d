"""What the benchmarks share: ways to fill an installation, to put it under load and to measure it."""
