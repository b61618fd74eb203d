import tomllib

import pytest

from tests.support.installation import CHECKOUT


@pytest.mark.quick
def test_the_image_is_given_all_that_the_wheel_is_built_from():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [project["project"]["readme"], *wheel["packages"], *wheel["force-include"]]
    let_in = (CHECKOUT / ".dockerignore").read_text().splitlines()
    assert {f"!{path.split('/')[0]}" for path in needed} <= set(let_in)
