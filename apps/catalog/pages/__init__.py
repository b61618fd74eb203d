"""The pages of the catalog, the matrix and a member's preferences."""
