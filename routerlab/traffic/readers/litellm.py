"""LiteLLM's logs: the `StandardLoggingPayload` of its callbacks, and its proxy's spend logs."""

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.logged.calls import FAILED, assemble_call
from routerlab.traffic.readers.logged.replies import read_reply
from routerlab.traffic.readers.logged.requests import read_request
from routerlab.traffic.readers.logged.values import as_object, parse
from routerlab.wire.usage import read_usage
from routerlab.wire.values import Json, dig, first_text

NAME = "LiteLLM"

MODEL_CALLS = ("completion", "responses", "anthropic_messages", "generate_content")
AUTOMATIC_TAGS = ("User-Agent:", "Credential:")


def recognises(record: Json) -> bool:
    """Tell whether a record is a payload or a row of the spend logs."""
    return "startTime" in record and ("response_cost" in record or "spend" in record)


def read(record: Json) -> list[LoggedCall]:
    """Return the record's call, unless LiteLLM's own cache answered it."""
    # The proxy gives no type to a call that failed.
    call_type = first_text(record.get("call_type"), "completion")
    is_model_call = call_type.removesuffix("_stream").endswith(MODEL_CALLS)
    if not is_model_call or str(record.get("cache_hit")).lower() in ("true", "t"):
        return []
    metadata = as_object(record.get("metadata"))
    logged = as_object(record.get("proxy_server_request")) or record.get("messages")
    failure = as_object(record.get("error_information") or metadata.get("error_information"))
    error = first_text(record.get("error_str"), failure.get("error_message"), FAILED)
    answering = first_text(record.get("model"))
    reply = read_reply(record.get("response"))
    if reply and answering and reply.model == record.get("model_group"):
        # The proxy puts the name that was asked for in its reply, though that may be an alias.
        reply = reply._replace(
            model=answering.removeprefix(f"{record.get('custom_llm_provider')}/")
        )
    tokens = {name: record.get(name) for name in ("prompt_tokens", "completion_tokens")}
    call = assemble_call(
        read_request(logged, as_object(record.get("model_parameters"))),
        reply,
        usage=read_usage(tokens | as_object(metadata.get("usage_object"))),
        error=error if record.get("status") == "failure" else "",
        model=first_text(record.get("model_group"), answering),
        start=record["startTime"],
        end=record.get("endTime"),
        cost=record.get("response_cost", record.get("spend")),
        session=first_text(record.get("session_id"), record.get("trace_id")),
        labels={
            "team": metadata.get("user_api_key_team_alias"),
            "tags": _read_tags(parse(record.get("request_tags"))),
            "feature": first_text(
                dig(metadata, "spend_logs_metadata", "feature"),
                dig(metadata, "requester_metadata", "feature"),
            ),
        },
    )
    return [call]


def _read_tags(tags: object) -> str:
    given = map(first_text, tags if isinstance(tags, list) else [])
    return ", ".join(tag for tag in given if tag and not tag.startswith(AUTOMATIC_TAGS))
