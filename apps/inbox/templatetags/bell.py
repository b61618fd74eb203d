from django import template

from apps.inbox.pages.parts import unread_total

register = template.Library()
register.simple_tag(unread_total)
