import pytest

from apps.delivery.channels import create_channel
from apps.workspaces.workspaces import global_workspace
from tests.support.pages import visitor


@pytest.fixture
def olga(operator):
    return visitor(operator)


@pytest.fixture
def chat(operator, receiver, settings):
    settings.NOTIFYHUB_ALLOW_NETWORKS = ["127.0.0.0/8"]
    return create_channel(operator, global_workspace(), name="chat", kind="webhook", url=receiver.url)
