"""The catalog's template libraries."""
