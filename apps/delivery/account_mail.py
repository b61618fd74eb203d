"""Sending password resets and confirmations, by the SMTP code and with the retries of all other email.

They have no event and no workspace, so they are not lines of the ledger and the courier does not see them.
"""

import asyncio
import logging
import random
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils import timezone

from apps.base.documents import storable
from apps.delivery.answers import Answer, Delivered, TryAgain
from apps.delivery.courier.results import JITTER, STANDARD_WAITS
from apps.delivery.transport.mime import compose_text
from apps.delivery.transport.smtp import send_composed
from apps.workspaces import addresses, notices, passwords, people
from apps.workspaces.models import AccountMail
from apps.workspaces.workspaces import global_workspace

logger = logging.getLogger(__name__)

# A worker keeps an email's due time this far ahead while it sends it. If the worker dies, the email falls
# due again and another sends it.
LEASE = timedelta(seconds=30)
MOST_AT_ONCE = 8
_LOOK_AGAIN_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Wording:
    address: str
    subject: str
    text: str


def send_account_mail() -> None:
    """Send all that is due. Attempts run side by side, so a slow one holds up no other."""
    if not _due().exists():
        return
    running: dict[asyncio.Task[Answer], AccountMail] = {}
    with asyncio.Runner() as runner:
        while True:
            for mail, wording in _claim(MOST_AT_ONCE - len(running)):
                running[runner.get_loop().create_task(_attempt(mail, wording))] = mail
            if not running:
                return
            ended, _ = runner.run(asyncio.wait(running, timeout=_LOOK_AGAIN_SECONDS))
            for task in ended:
                _record(running.pop(task), task.result())
            for mail in running.values():
                _row_if_still_ours(mail).update(due_at=timezone.now() + LEASE)


def _due() -> QuerySet[AccountMail]:
    return AccountMail.objects.filter(due_at__lte=timezone.now())


def _claim(most: int) -> list[tuple[AccountMail, Wording]]:
    claimed: list[tuple[AccountMail, Wording]] = []
    while len(claimed) < most and (mail := _due().select_related("person").order_by("due_at", "pk").first()):
        if mail.person is None:
            AccountMail.objects.filter(person=None).delete()
        elif wording := _claim_one(mail):
            claimed.append((mail, wording))
    return claimed


@transaction.atomic
def _claim_one(mail: AccountMail) -> Wording | None:
    """The account's lock keeps out other workers, and any change to the link that this email carries."""
    assert mail.person is not None
    people.lock(mail.person)
    row = _row_if_still_ours(mail).filter(due_at=mail.due_at)
    if (locked := row.select_related("claim").first()) is None:
        return None
    mail.claim = locked.claim
    if (wording := _write(mail)) is None:
        row.delete()
        return None
    mail.attempts += 1
    row.update(attempts=mail.attempts, due_at=timezone.now() + LEASE, error="")
    return wording


def _row_if_still_ours(mail: AccountMail) -> QuerySet[AccountMail]:
    """Empty once another worker has begun a later attempt."""
    return AccountMail.objects.filter(pk=mail.pk, attempts=mail.attempts)


async def _attempt(mail: AccountMail, wording: Wording) -> Answer:
    try:
        composed = compose_text(f"account_{mail.uid.hex}", wording.address, wording.subject, wording.text)
        return await send_composed(composed, [wording.address])
    except Exception:
        # Raising would cut off the other attempts, and those would then be sent twice.
        logger.exception("The %s email for %s could not be written.", mail.kind, mail.person)
        return TryAgain("The email could not be written. The server's log says why.")


@transaction.atomic
def _record(mail: AccountMail, answer: Answer) -> None:
    if isinstance(answer, Delivered):
        _row_if_still_ours(mail).update(due_at=None)
        return
    due_at = None
    if isinstance(answer, TryAgain) and mail.attempts <= len(STANDARD_WAITS):
        wait = STANDARD_WAITS[mail.attempts - 1] * random.uniform(1, 1 + JITTER)
        due_at = timezone.now() + timedelta(seconds=wait)
    error = storable(f"{answer.status or ''} {answer.detail}".strip()) or "No answer."
    if _row_if_still_ours(mail).update(due_at=due_at, error=error) and due_at is None:
        _tell_operators(mail, answer)
    sequel = "It will be tried again." if due_at else "It will not be tried again."
    logger.warning("The %s email for %s was not accepted. %s %s", mail.kind, mail.person, sequel, error)


def _tell_operators(mail: AccountMail, answer: Answer) -> None:
    """The SMTP server may quote the email and its link, so the notice has only the status of its answer."""
    assert mail.person is not None
    is_reset = mail.kind == AccountMail.Kind.RESET
    what = "password reset" if is_reset else "address confirmation"
    status = f" with status {answer.status}" if answer.status else ""
    remedy = "They can ask again, or you can issue a temporary password" if is_reset else "They can ask again"
    notices.announce(
        global_workspace().pk,
        "system.delivery_failed",
        subject=f"{notices.about(mail.person)}/{mail.kind}",
        title=f"The {what} for {mail.person.username} could not be sent",
        body=f"The email failed{status}, and the server's log says why. {remedy}.",
        data={"username": mail.person.username},
    )


def _write(mail: AccountMail) -> Wording | None:
    """The email for its next attempt, with a fresh link. None if it is no longer to be sent."""
    person, claim = mail.person, mail.claim
    if person is None:
        return None
    if mail.kind == AccountMail.Kind.RESET:
        if not person.mail_address or not (mail.attempts or passwords.allow_reset_mail(mail, person)):
            return None
        link = passwords.reset_link(person)
        text = render_to_string("accounts/reset.txt", {"person": person, "link": link})
        return Wording(person.mail_address, "Reset your notifyhub password", text)
    if claim is None or claim.confirmed:
        return None
    text = render_to_string("accounts/confirm.txt", {"person": person, "link": addresses.link_for(claim)})
    return Wording(claim.address, "Confirm your address for notifyhub", text)
