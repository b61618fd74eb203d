"""Finds the programs that some tests need. If one is missing, the test is skipped, or fails in CI."""

import os
import shutil

import pytest


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def find_program(name, *more_folders):
    path = os.pathsep.join([*os.get_exec_path(), *map(str, more_folders)])
    return shutil.which(name, path=path) or lacking(
        f"{name} is not on PATH. See docs/contributing/development.md."
    )
