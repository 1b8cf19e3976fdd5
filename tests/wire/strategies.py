from hypothesis import strategies as st


def json_values(names, words=""):
    """Any JSON object, mostly with these keys and these texts in it."""
    keys = st.sampled_from(names.split())
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
    values = st.recursive(
        leaves | st.sampled_from(["\ud83d", *words.split()]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    )
    return st.dictionaries(keys, values)
