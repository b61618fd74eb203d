import socket
import stat

import pytest

from apps.base.errors import Refusal
from notifyhub.server.listeners import tcp_listener, unix_listener


@pytest.fixture
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("s") / "hub.sock"


def test_a_stale_socket_is_replaced_by_one_for_its_owner_alone(path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with unix_listener(path):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert not path.exists()


def test_a_live_socket_is_left_to_its_server(path):
    with unix_listener(path):
        with pytest.raises(Refusal, match="Another server"), unix_listener(path):
            pass
        assert path.is_socket()


def test_a_file_in_the_way_is_kept(path):
    path.write_text("notes")
    with pytest.raises(Refusal, match="is no socket"), unix_listener(path):
        pass
    assert path.read_text() == "notes"


def test_a_path_that_is_too_long_names_the_limit(path):
    with pytest.raises(Refusal, match="103 bytes"), unix_listener(path.with_name("x" * 120)):
        pass


def test_a_port_in_use_is_said_plainly():
    with tcp_listener("127.0.0.1", 0) as first, pytest.raises(Refusal, match=r"Port \d+ is in use"):
        tcp_listener(*first.getsockname())
