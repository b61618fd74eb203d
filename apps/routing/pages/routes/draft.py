"""The list as it is being edited. It travels in one signed field, so its size costs no form fields."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from django.core import signing

from apps.base.errors import Invalid
from apps.routing import routes, shape
from apps.routing.policy import POST
from apps.workspaces.models import Workspace

Stored = dict[str, Any]


def choice_of(target: Stored) -> str:
    """The target's value in the chooser."""
    return f"agent:{target['automation']}" if target["kind"] == "agent" else f"tool:{target['tool']}"


def target_for(choice: str, inputs: dict[str, Stored]) -> Stored:
    """`inputs` holds what was typed for each choice, so that a look at another tool loses nothing."""
    kind, _, name = choice.partition(":")
    if kind == "agent":
        return {"kind": "agent", "automation": name, "inputs": inputs}
    return {"kind": "tool", "tool": name, "input": inputs.get(choice, {}), "inputs": inputs}


def _new_target() -> Stored:
    return target_for(f"tool:{POST}", {})


@dataclass(slots=True)
class Draft:
    routes: list[Stored]
    # Of the stored list that the editing began with.
    version: str
    # The position of the route whose fields are drawn.
    open: int | None = None
    # The warnings that the person has just been shown.
    warned: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        # Read first: a save in between then makes this draft stale, and is not overwritten.
        version = routes.version_of(workspace)
        return cls(routes.routes_of(workspace), version)

    @classmethod
    def unpack(cls, packed: str, workspace: Workspace) -> Self:
        try:
            return cls(**signing.loads(packed, salt=f"routes.{workspace.pk}"))
        except signing.BadSignature:
            raise Invalid("This form is not this workspace's. Open Routes again.") from None

    def pack(self, workspace: Workspace) -> str:
        return signing.dumps(asdict(self), salt=f"routes.{workspace.pk}", compress=True)

    def to_save(self) -> list[Stored]:
        """In the API's shape."""
        return [
            route
            | {"deliver": [{key: one[key] for key in one if key != "inputs"} for one in route["deliver"]]}
            for route in self.routes
        ]

    def change(self, action: str, position: int | None) -> None:
        """Do what a button asks. One that the page would not have offered does nothing."""
        targets = [] if self.open is None else self.routes[self.open]["deliver"]
        match action, position:
            case "add", _ if len(self.routes) < shape.MOST_ROUTES:
                self.routes.append({"match": {}, "deliver": [_new_target()]})
                self.open = len(self.routes) - 1
            case "open", int(at) if at < len(self.routes):
                self.open = at
            case "close", _:
                self.open = None
            case "remove", int(at) if at < len(self.routes):
                self._remove(at)
            case "add-target", _ if 0 < len(targets) < shape.MOST_TARGETS:
                targets.append(_new_target())
            case "remove-target", int(at) if at < len(targets) > 1:
                del targets[at]

    def _remove(self, position: int) -> None:
        del self.routes[position]
        if self.open is not None and self.open >= position:
            self.open = None if self.open == position else self.open - 1
