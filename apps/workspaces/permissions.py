from rest_framework.permissions import BasePermission
from rest_framework.request import Request


class IsPerson(BasePermission):
    message = "A source key only publishes events. Use a personal key for this."

    def has_permission(self, request: Request, view: object) -> bool:
        return request.user.is_authenticated
