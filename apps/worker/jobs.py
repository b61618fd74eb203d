"""Everything that a worker does."""

from collections.abc import Callable
from datetime import timedelta

from apps.base.submits import forget_submits
from apps.base.wake import Work
from apps.delivery.account_mail import send_account_mail
from apps.delivery.health import watch_channels
from apps.dispatch.due.escalations import escalate_due
from apps.dispatch.due.held import release_held
from apps.dispatch.due.runs import start_runs
from apps.dispatch.due.summaries import send_summaries
from apps.intake.polling import start_due_polls
from apps.intake.publishing import publish_notices
from apps.worker.degradation import announce_degradation
from apps.worker.destinations import courier
from apps.worker.periodic import Periodic
from apps.worker.retention import erase_deleted_workspaces, prune, prune_sessions
from apps.workspaces.keys import announce_expiring_keys

# Each does all that is due of its kind, and is safe to run in several threads and processes at once.
DRAINS: dict[Work, Callable[[], object]] = {
    Work.DELIVER: lambda: courier().drain(),
    Work.RELEASE: release_held,
    Work.SUMMARIES: send_summaries,
    Work.ESCALATE: escalate_due,
    Work.RUNS: start_runs,
    Work.NOTICES: publish_notices,
    Work.POLLS: start_due_polls,
    # Only the sweep runs this one, so a slow SMTP server takes no thread from other work.
    Work.ACCOUNT_MAIL: send_account_mail,
}

PERIODIC = (
    Periodic("announce_failing_channels", watch_channels, every=timedelta(seconds=10)),
    Periodic("announce_degradation", announce_degradation, every=timedelta(minutes=1)),
    Periodic("announce_expiring_keys", announce_expiring_keys, every=timedelta(hours=1)),
    Periodic("erase_deleted_workspaces", erase_deleted_workspaces, every=timedelta(minutes=15)),
    Periodic("forget_submits", forget_submits, every=timedelta(minutes=5)),
    Periodic("prune", prune, every=timedelta(hours=1)),
    Periodic("prune_sessions", prune_sessions, every=timedelta(days=1)),
)
