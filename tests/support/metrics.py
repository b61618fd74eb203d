"""Reading `/metrics` as Prometheus does."""

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, answer):
        assert answer.status_code == 200, answer.content
        self.text = answer.content.decode()
        self.samples = [one for family in text_string_to_metric_families(self.text) for one in family.samples]

    def __call__(self, metric, **labels):
        """The sum of the series that have these labels."""
        found = [one.value for one in self._of(metric) if labels.items() <= one.labels.items()]
        assert found, f"There is no {metric} with {labels}."
        return sum(found)

    def above_zero(self, metric):
        """The metric's series that are not zero, keyed by the values of their labels."""
        return {tuple(one.labels.values()): one.value for one in self._of(metric) if one.value}

    def _of(self, metric):
        return [one for one in self.samples if one.name == f"notifyhub_{metric}"]
