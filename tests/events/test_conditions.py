import pytest

from apps.events.matching import Condition


@pytest.mark.parametrize(
    ("data", "field", "values", "holds"),
    [
        ({"depot": {"region": "north"}}, "depot.region", ["south", "north"], True),
        ({"depot": {"region": "North"}}, "depot.region", ["north"], False),
        ({"van": 7}, "van", ["7"], True),
        ({"van": "7"}, "van", [7], True),
        ({"van": 7.0}, "van", [7], True),
        ({"cold": True}, "cold", ["true"], True),
        ({"cold": True}, "cold", [1], False),
        ({"tags": ["a", "b"]}, "tags", ["b"], True),
        ({"stops": [{"city": "Kiel"}, {"city": "Ulm"}]}, "stops.city", ["Ulm"], True),
        ({"labels": {"k8s.app": "web"}}, "labels.k8s.app", ["web"], True),
        ({}, "van", [""], False),
        ({"van": None}, "van", ["null", "None", ""], False),
        ({"van": "7"}, "van.id", ["7"], False),
        ({"van": {"id": 7}}, "van", ["7"], False),
    ],
)
def test_values_compare_as_text_and_a_missing_field_never_matches(data, field, values, holds):
    assert Condition.read({"field": field, "values": values}).holds(data) is holds
