"""The helpers and fixtures that tests share. The benchmarks and the fault test use some of them too."""
