"""The first policy: known events, the matrix, personal preferences and the merging of repeats."""
