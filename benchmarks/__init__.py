"""Each module is one benchmark: its docstring says what it measures, and `measure` yields figures."""
