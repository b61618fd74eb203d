"""Makes Django's admin use our site. Django imports this before any model, so it cannot be in `site.py`."""

from django.contrib.admin.apps import AdminConfig


class SettingsSiteConfig(AdminConfig):
    default_site = "notifyhub.site.SettingsSite"
