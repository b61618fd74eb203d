"""The inbox's template libraries."""
