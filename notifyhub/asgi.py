"""What uvicorn imports in each web process. Django has to be set up before the application is imported."""

from apps.base.database import end_abandoned_transactions
from notifyhub.logs import take_over_standard_error
from notifyhub.server.startup import load_django, tune_garbage_collection

take_over_standard_error()  # With several web processes, each is a new interpreter that has not done this.
load_django()
end_abandoned_transactions()

from notifyhub.server.application import build_application  # noqa: E402

application = build_application()
tune_garbage_collection()
