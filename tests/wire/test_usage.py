import pytest
from hypothesis import given
from hypothesis import strategies as st

from routerlab.providers.prices import Price, call_cost, list_price
from routerlab.wire.usage import Usage, read_usage
from tests.wire.strategies import json_values

COUNT = st.integers(0, 10**6)


def spellings(plain, read, written, answer, reasoning):
    """One call's usage as each provider and gateway reports it."""
    sent, received = plain + read + written, answer + reasoning
    total = sent + received
    chat = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": total}
    nested = {"cached_tokens": read, "cache_write_tokens": written}
    flat = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    yield chat | {"prompt_tokens_details": nested}
    yield chat | flat | {"prompt_tokens_details": {"cached_tokens": 0}}
    yield chat | flat | {"completion_tokens": answer} | {"reasoning_tokens": reasoning}
    yield chat | flat | {"prompt_tokens": plain}
    yield {"input_tokens": plain, "output_tokens": received} | flat
    yield {"input_tokens": sent, "output_tokens": received, "input_tokens_details": nested}
    yield {
        "inputTokens": plain,
        "outputTokens": received,
        "totalTokens": total,
        "cacheReadInputTokens": read,
        "cacheWriteInputTokens": written,
    }
    yield {name: str(count) for name, count in (chat | flat).items()}


@given(st.integers(1, 10**6), COUNT, COUNT, COUNT, COUNT)
def test_every_spelling_of_a_call_reads_the_same(plain, read, written, answer, reasoning):
    expected = Usage(plain + read + written, answer + reasoning, read, written)
    for usage in spellings(plain, read, written, answer, reasoning):
        reported = usage.get("reasoning_tokens") or None
        assert read_usage(usage) == expected._replace(reasoning_tokens=reported), usage


@pytest.mark.parametrize(
    ("usage", "billed"),
    [
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, 0.21),
        ({"cost": 0.2, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.2}}, 0.2),
        ({"cost": 0.01, "cost_details": {"upstream_inference_cost": 0.2}}, 0.21),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": {"request_cost": 0.006, "total_cost": 0.008}}, 0.008),
        ({"estimated_cost": 0.003}, 0.003),
        *(({"cost": cost}, None) for cost in (-1, True, "nan", "free", [1], 10**400)),
    ],
)
def test_what_was_billed(usage, billed):
    assert read_usage(usage).billed == pytest.approx(billed)


def test_zeros_are_no_count():
    usage = read_usage({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0})
    assert call_cost(usage, Price(input=1, output=1)) is None


def test_geminis_own_names():
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 5}
    assert read_usage(usage | {"thoughtsTokenCount": 3, "totalTokenCount": 108})[:3] == (100, 8, 60)


def test_the_one_hour_cache_has_its_own_rate():
    split = {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 8000}
    counts = {"input_tokens": 1000, "output_tokens": 100, "cache_creation_input_tokens": 9000}
    usage = read_usage(counts | {"cache_creation": split})
    expected = (1000 * 3 + 1000 * 3.75 + 8000 * 6 + 100 * 15) / 1e6
    for price in (list_price("claude-sonnet-4-5"), Price(input=3, output=15, cache_write=3.75)):
        assert call_cost(usage, price) == pytest.approx(expected)


@given(json_values("prompt_tokens input_tokens total_tokens cost cache_creation cached_tokens"))
def test_any_usage_gives_counts_that_are_not_negative(usage):
    assert all(count is None or count >= 0 for count in read_usage(usage))
