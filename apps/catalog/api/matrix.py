from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import IdentityField, SettingsSerializer, Several
from apps.catalog.matrix import Switch, matrix, set_cells
from apps.workspaces.api.base import WorkspaceViewSet

MOST_CELLS = 10_000


class CellSerializer(SettingsSerializer):
    type = serializers.CharField(max_length=64)
    channel = IdentityField()
    enabled = serializers.BooleanField()
    locked = serializers.BooleanField(read_only=True)


class MatrixSerializer(SettingsSerializer):
    cells = Several(CellSerializer(), MOST_CELLS)


@extend_schema(tags=["matrix"])
class MatrixViewSet(WorkspaceViewSet):
    serializer_class = MatrixSerializer

    def retrieve(self, request: Request, slug: str) -> Response:
        """A cell for each type and channel."""
        return Response(MatrixSerializer({"cells": matrix(self.workspace)}).data)

    def partial_update(self, request: Request, slug: str) -> Response:
        """Change the cells named, all or none."""
        set_cells(self.person, self.workspace, [Switch(**cell) for cell in self.validated()["cells"]])
        return self.retrieve(request, slug)
