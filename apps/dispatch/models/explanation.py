from apps.events.models import Event


class Explanation(Event):
    """An event as Explain sees it. It exists because a model can have only one settings page."""

    class Meta:
        proxy = True
