from django.contrib.admin.apps import AdminConfig


class SettingsSiteConfig(AdminConfig):
    default_site = "notifyhub.site.SettingsSite"
