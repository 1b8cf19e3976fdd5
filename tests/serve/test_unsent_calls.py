"""A call that no model saw costs nothing in the records."""

import routerlab as rl
from tests.serve.harness import rows
from tests.serve.reasoners import speak_only


def test_a_request_that_cannot_be_translated_is_free(serve, small, records):
    speak_only(small, "messages")
    assert serve().ask(n=2).status == 400
    assert rows(records, "attempts")[0]["failure"] == "untranslatable"
    assert rl.load_records(records).attempts["cost"].tolist() == [0]
