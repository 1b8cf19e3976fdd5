"""LangSmith's runs, as its wrappers of the providers' SDKs and LangChain write them."""

from routerlab.traffic.call import LoggedCall
from routerlab.traffic.readers.logged.calls import FAILED, assemble_call
from routerlab.traffic.readers.logged.replies import read_langchain_usage, read_reply
from routerlab.traffic.readers.logged.requests import read_request
from routerlab.traffic.readers.logged.values import as_object
from routerlab.wire.values import Json, first_text

NAME = "LangSmith"

THREAD_KEYS = ("thread_id", "session_id", "conversation_id")  # a run's own session is its project


def recognises(record: Json) -> bool:
    """Tell whether a record is a run."""
    return "run_type" in record and "start_time" in record


def read(record: Json) -> list[LoggedCall]:
    """Return the call of a run of a model."""
    if record["run_type"] != "llm":
        return []
    extra = as_object(record.get("extra"))
    metadata, settings = as_object(extra.get("metadata")), as_object(extra.get("invocation_params"))
    settings = settings | as_object(settings.get("model_kwargs"))
    inputs, outputs = as_object(record.get("inputs")), as_object(record.get("outputs"))
    # A traced function's result is put under this name unless it is an object.
    output = outputs["output"] if outputs.keys() - {"usage_metadata"} == {"output"} else outputs
    counts = as_object(metadata.get("usage_metadata")) or {
        "input_tokens": record.get("prompt_tokens"),
        "output_tokens": record.get("completion_tokens"),
        "input_token_details": as_object(record.get("prompt_token_details")),
        "output_token_details": as_object(record.get("completion_token_details")),
    }
    call = assemble_call(
        read_request(inputs, settings),
        read_reply(output),
        usage=read_langchain_usage(counts),
        error=first_text(record.get("error"), FAILED if record.get("status") == "error" else ""),
        model=first_text(metadata.get("ls_model_name"), inputs.get("model"), settings.get("model")),
        start=record["start_time"],
        end=record.get("end_time"),
        cost=record.get("total_cost"),
        session=first_text(*map(metadata.get, THREAD_KEYS), record.get("trace_id")),
        labels={
            "name": record.get("name"),
            "environment": metadata.get("environment"),
            "feature": metadata.get("feature"),
            "node": metadata.get("langgraph_node"),
        },
        span_id=record.get("id"),
        parent_id=record.get("parent_run_id"),
    )
    return [call]
