"""Publishing from another Django project: the recipe of docs/sending/django.md, read from that page."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.installation import CHECKOUT, OWN_VARIABLES
from tests.support.remote import create, listed

A_ROW = """
from django.contrib.auth.models import Group
trip = Group(name="Trip")
"""
ROLLED_BACK = """
with transaction.atomic():
    publish("trip.cancelled")
    transaction.set_rollback(True)
"""
IN_PROCESS = "import notifyhub; notifyhub.publish('acme', 'trip.delayed')"


def python(folder, *arguments, check=True):
    env = {name: value for name, value in os.environ.items() if not name.startswith(OWN_VARIABLES)}
    env |= {"PYTHONPATH": str(CHECKOUT), "NOTIFYHUB_HOME": str(folder / "home"), "no_proxy": "127.0.0.1"}
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


@pytest.fixture
def project(tmp_path):
    python(tmp_path, "-m", "django", "startproject", "fleet", ".")
    return tmp_path


def test_the_recipe_publishes_after_a_commit_and_neither_a_rollback_nor_an_outage_does_harm(
    project, installation
):
    section = (CHECKOUT / "docs/sending/django.md").read_text().split("\n## From your own project\n")[1]
    settings, module, call = re.findall(r"```python\n(.*?)```", section.split("\n## ")[0], re.DOTALL)
    key = create(installation, "keys", name="Fleet", source="fleet")["key"]
    with (project / "fleet/settings.py").open("a") as file:
        file.write(settings.replace("https://hub.example.com", installation.url).replace("YOUR_KEY", key))
    (project / "notifications.py").write_text(module)
    python(project, "manage.py", "migrate", "auth")

    python(project, "manage.py", "shell", "-c", A_ROW + call + ROLLED_BACK)
    (event,) = listed(installation, "events?source=fleet")
    assert (event["name"], event["title"], event["subject"]) == ("trip.delayed", "Van 7 is late", "trip/1")

    installation.kill()
    done = python(project, "manage.py", "shell", "-c", A_ROW.replace("Trip", "Next") + call)
    assert "Connection refused" in done.stderr


@pytest.mark.parametrize("program", [["manage.py", "shell"], []], ids=["another project", "no settings"])
def test_publishing_in_process_elsewhere_points_to_http(project, program):
    error = python(project, *program, "-c", IN_PROCESS, check=False).stderr.splitlines()[-1]
    assert re.match(r"django.core.exceptions.ImproperlyConfigured: .*publish over HTTP", error)
    assert not (project / "home").exists()
