import json
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.installation import Installation


@pytest.fixture
def unstarted():
    with closing(Installation(env={"DATABASE_URL": "", "REDIS_URL": ""})) as installation:
        installation.add_tables()
        yield installation


def test_the_command_starts_without_django():
    code = "import sys, notifyhub.cli; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        (["worker"], {}, "needs REDIS_URL"),
        (["serve", "--workers", "2"], {}, "needs REDIS_URL"),
        (["serve", "--port", "0"], {"EMAIL_URL": "mail"}, "EMAIL_URL must be"),
        (["secrets", "rotate"], {"DATABASE_URL": "sqlite:///absent/hub.db"}, "DATABASE_URL"),
    ],
)
def test_a_refusal_is_a_sentence_on_standard_error(unstarted, arguments, env, words):
    done = unstarted.run(*arguments, env=env, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_a_new_secret_key_is_refused_until_the_secrets_are_rotated(unstarted):
    unstarted.start()
    channel = {"name": "hook", "kind": "webhook", "url": f"{unstarted.url}/hook"}
    assert unstarted.api("POST", "channels", channel).status_code == 201
    [server] = unstarted.processes
    unstarted.stop()
    assert server.returncode == 0

    unstarted.env["SECRET_KEY"] = "another key"
    assert "SECRET_KEY" in unstarted.run("serve", "--port", "0", check=False).stderr

    old = {"SECRET_KEY_FALLBACKS": (unstarted.home / "secret_key").read_text()}
    assert json.loads(unstarted.run("secrets", "rotate", "-o", "json", env=old).stdout)["rotated"] > 0
    assert unstarted.start().api("GET", "channels").status_code == 200
