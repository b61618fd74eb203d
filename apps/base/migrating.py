from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def tables_are_current(plan: object) -> bool:
    """For a `post_migrate` handler. It also runs after a partial migration, and unplanned after a flush."""
    if plan is None:
        return True
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())
