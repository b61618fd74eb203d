"""A past event is asked about by GET, so that it has a link, and a made-up one by POST."""

from functools import partial
from typing import Any

from django.http import HttpRequest

from apps.base.forms import showing_refusals
from apps.explain.decision_links import link_of
from apps.explain.pages import sheet
from apps.explain.pages.forms import MadeUpEventForm, PastEventForm
from apps.explain.question import Question
from apps.explain.services import Asker, explain, what_happened


def ask(request: HttpRequest, asker: Asker) -> dict[str, Any]:
    if request.method == "POST" or "made-up" in request.GET:
        return _about_a_made_up_event(request, asker)
    return _about_a_past_event(request, asker)


def _about_a_made_up_event(request: HttpRequest, asker: Asker) -> dict[str, Any]:
    form = MadeUpEventForm(asker, request.POST if request.method == "POST" else None)
    context: dict[str, Any] = {"form": form, "made_up": True}
    if form.is_valid():
        with showing_refusals(form, atomic=False):
            context |= _foreseen(asker, form.question())
    return context


def _about_a_past_event(request: HttpRequest, asker: Asker) -> dict[str, Any]:
    form = PastEventForm(asker, request.GET if request.GET.keys() & {"uid", "pasted"} else None)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        with showing_refusals(form, atomic=False):
            event = form.event()
            context["past"] = {"uid": event.uid, "name": event.name, "at": event.created_at}
            if not asker.about_everyone:
                context["recorded"] = sheet.recorded(what_happened(asker, event))
            if asker.about_everyone or form.cleaned_data["at"] or "again" in request.GET:
                context |= _foreseen(asker, form.question(event))
    return context


def _foreseen(asker: Asker, question: Question) -> dict[str, Any]:
    answer = explain(asker, question)
    link = partial(link_of, slug=asker.setup.facts.slug) if asker.about_everyone else None
    return {"foreseen": sheet.foreseen(answer, link), "name": answer.event.name, "at": answer.at}
