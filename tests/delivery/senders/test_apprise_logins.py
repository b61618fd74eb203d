import asyncio
import json
from dataclasses import replace

import pytest

from apps.delivery.answers import Delivered
from apps.delivery.senders import send
from apps.delivery.senders.apprise import logins
from tests.support.sending import attempt, message_of, unsaved_channel

SESSION = {"access_token": "t0ken", "user_id": "@hub:chat", "device_id": "D1", "room_id": "!ops:chat"}


@pytest.fixture
def matrix(receiver):
    receiver.always(200, json.dumps(SESSION))
    yield unsaved_channel("apprise", url=f"matrix://hub:pa55phrase@127.0.0.1:{receiver.port}/!ops:chat")
    # The library logs out when it is let go, so that happens while the server is there.
    logins._logins.clear()


def paths(receiver, part):
    return [request.path for request in receiver.requests if part in request.path]


def test_a_burst_to_matrix_shares_one_login(matrix, receiver):
    async def burst():
        messages = [replace(message_of(), delivery_id=f"line_{number}") for number in range(8)]
        return await asyncio.gather(*(send(matrix, message, None) for message in messages))

    assert {type(answer) for answer in asyncio.run(burst())} == {Delivered}
    assert len(paths(receiver, "/login")) == 1
    assert len(set(paths(receiver, "/send/"))) == 8


def test_matrix_can_tell_a_retry_from_a_new_message(matrix, receiver):
    attempt(matrix)
    attempt(matrix)
    first, retry = paths(receiver, "/send/")
    assert first == retry


def test_a_login_that_has_ended_is_made_anew_in_the_same_attempt(matrix, receiver):
    attempt(matrix)
    receiver.answer(401, '{"errcode": "M_UNKNOWN_TOKEN"}')
    assert isinstance(attempt(matrix), Delivered)
    assert len(paths(receiver, "/login")) == 2


def test_a_new_url_does_not_use_the_old_login(matrix, receiver):
    attempt(matrix)
    matrix.url = matrix.url.replace("//hub:", "//robot:")
    attempt(matrix)
    logins = [request.json for request in receiver.requests if "/login" in request.path]
    assert [login["identifier"]["user"] for login in logins] == ["hub", "robot"]
