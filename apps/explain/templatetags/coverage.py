"""A template tag that puts coverage on the rule's form, since the rules app may not import this one."""

from typing import Any

from django import template

from apps.explain.pages.coverage import panel_context
from apps.rules.pages.form import RuleForm

register = template.Library()


@register.inclusion_tag("explain/rule_gaps.html")
def rule_gaps(form: RuleForm) -> dict[str, Any]:
    return panel_context(form, form.object and form.object.pk)
