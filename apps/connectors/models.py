"""Connectors, the grants of their tools, and the state of polling their outboxes."""

from django.db import models

from apps.base.encryption import EncryptedField
from apps.workspaces.models import Person, Team, Workspace


class Connector(models.Model):
    """An MCP server reached over streamable HTTP. Its name is also the source of its outbox's events."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="connectors")
    name = models.CharField(max_length=64)
    url = EncryptedField(default=str)
    headers = EncryptedField(default=dict)
    installer = models.ForeignKey(Person, models.SET_NULL, null=True, related_name="+")
    # As the server last listed them: [{"name", "description", "input_schema"}].
    tools = models.JSONField(default=list)
    # The names of the tools that need a person present, which no route may call.
    attended_only = models.JSONField(default=list)
    # The URI of the resource to poll, if it has one.
    outbox = models.CharField(max_length=2000, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="connector_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def tool_names(self) -> list[str]:
        return [tool["name"] for tool in self.tools]


class Grant(models.Model):
    """Who may use one tool. `tool` is its name without the connector's prefix."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="grants")
    tool = models.CharField(max_length=200)
    roles = models.JSONField(default=list)
    teams = models.ManyToManyField(Team, related_name="+")
    people = models.ManyToManyField(Person, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connector", "tool"], name="grant_once")]


class Poll(models.Model):
    """The state of polling one connector's outbox.

    A worker leases the row by setting `token` and moving `due_at` ahead. Its results are stored only while
    the row still has its token.
    """

    connector = models.OneToOneField(Connector, models.CASCADE, primary_key=True, related_name="poll")
    cursor = models.TextField(null=True)  # noqa: DJ001 (null means no cursor, and "" is a valid one)
    due_at = models.DateTimeField(db_index=True)
    token = models.BigIntegerField(null=True)
    wait_seconds = models.PositiveIntegerField(default=60)
    polled_at = models.DateTimeField(null=True)
    answered_at = models.DateTimeField(null=True)
    failures_in_a_row = models.PositiveIntegerField(default=0)
    # What went wrong in the last poll, in words for its page.
    error = models.TextField(blank=True)
    # How many events have been stored, and how many were dropped as invalid, over all polls.
    taken = models.PositiveBigIntegerField(default=0)
    dropped = models.PositiveBigIntegerField(default=0)

    @property
    def cursor_may_be_rejected(self) -> bool:
        """Whether the last poll sent a cursor and failed, although the server answered."""
        return bool(self.failures_in_a_row) and self.cursor is not None and self.answered_at == self.polled_at
