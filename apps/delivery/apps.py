from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_out
from django.db.models.signals import post_save


class DeliveryConfig(AppConfig):
    name = "apps.delivery"

    def ready(self) -> None:
        from apps.delivery import contacts, devices
        from apps.delivery.channels import add_personal_channels
        from apps.workspaces.passwords import sign_ins_ended

        post_save.connect(add_personal_channels, sender="workspaces.Workspace")
        user_logged_out.connect(devices.on_sign_out)
        sign_ins_ended.connect(devices.on_sign_ins_ended)
        sign_ins_ended.connect(contacts.on_sign_ins_ended)
