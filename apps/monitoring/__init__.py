"""Shows admins and operators whether the installation is working.

Start with `state`, which measures the installation, and `concerns`, which lists what is wrong in each
workspace. `pages` and `metrics` show those.
"""
