"""The screens for channels, the matrix, the catalog and each person's preferences."""
