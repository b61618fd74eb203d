"""Which tests are slow, and the option with which `make test` leaves them out."""

from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
# Their tests start real processes. Each is slow unless it has the mark `quick`.
SLOW_FOLDERS = [TESTS / name for name in ("browser", "deploy", "end_to_end", "upgrade")]


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="Leave out the slow tests, unless tests are chosen by a path, -k, -m or --last-failed.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: `make test` leaves it out, and `make test-all` runs it.")
    config.addinivalue_line("markers", "quick: `make test` runs it, though its folder is slow.")
    option = config.option
    if option.quick and not (option.file_or_dir or option.keyword or option.markexpr or option.lf):
        option.markexpr = "not slow"


def pytest_itemcollected(item):
    if any(map(item.path.is_relative_to, SLOW_FOLDERS)) and not item.get_closest_marker("quick"):
        item.add_marker(pytest.mark.slow)


def pytest_terminal_summary(terminalreporter, config):
    if config.option.markexpr == "not slow":
        terminalreporter.write_line("The slow tests were left out. `make test-all` runs them too.")
