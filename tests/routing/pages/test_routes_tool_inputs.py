import pytest
from django import forms
from hypothesis import given
from hypothesis import strategies as st

from apps.routing.pages.tool_inputs import Choice, Number, fields_for, input_from

WORDS = st.sampled_from(["type", "enum", "anyOf", "$ref", "description", "string", "integer", "boolean", ""])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.sampled_from([1.5, " a\n", "a\r\n"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
NAMED = st.dictionaries(st.sampled_from(["a", "other", "b c"]), JSON)


@given(schema=JSON | st.fixed_dictionaries({"properties": NAMED, "required": JSON}), stored=NAMED)
@pytest.mark.slow
def test_any_input_comes_back_unchanged_under_any_schema(schema, stored):
    fields = fields_for(schema, stored, "in")
    form = forms.Form({name: "" if one.initial is None else str(one.initial) for name, one in fields.items()})
    form.fields = fields
    assert form.is_valid(), form.errors
    assert input_from(schema, form.cleaned_data, "in") == stored


def test_optional_and_referenced_types_get_their_own_fields():
    properties = {
        "days": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "size": {"$ref": "#/$defs/Size"},
    }
    fields = fields_for({"properties": properties, "$defs": {"Size": {"enum": ["S"]}}}, {}, "in")
    assert (type(fields["in_days"]), type(fields["in_size"])) == (Number, Choice)
