import jmespath
from hypothesis import given, settings
from hypothesis import strategies as st

from regrade.suite.expressions import expression

key = st.sampled_from("ab")
leaf = st.sampled_from([None, False, True, 0, 0.0, 1, "", "x", [], [0], {}])
rows = st.dictionaries(key, st.recursive(leaf, lambda inner: st.dictionaries(key, inner)))
route = st.lists(st.sampled_from(["a", "b", "b", "a[0]"]), min_size=1, max_size=3).map(".".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(route, min_size=1, max_size=3).map(" || ".join), rows)
def test_the_shortcut_for_fields_agrees_with_jmespath(text, row):
    assert repr(expression(text)(row)) == repr(jmespath.search(text, row))
