"""Keeps each person's in-app items with their read state.

Start with `models.Item`. The pipeline writes items through `arrivals`. People read them through `selectors`
and `attention`, and mark them through `services`.
"""
