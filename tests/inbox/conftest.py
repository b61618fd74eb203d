import pytest

from apps.workspaces.models import Profile


@pytest.fixture
def marketing(db):
    return Profile.objects.create(name="marketing")
