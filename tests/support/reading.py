"""Checks that a block of code only reads the database."""

from contextlib import contextmanager

from django.db import connection


@contextmanager
def only_reading():
    """Fails unless the block reads the database, and neither writes nor locks."""
    statements = []

    def note(execute, statement, *rest):
        statements.append(statement)
        return execute(statement, *rest)

    with connection.execute_wrapper(note):
        yield
    assert statements
    assert [one for one in statements if not one.startswith("SELECT") or " FOR " in one] == []
