"""The names of the columns that the rows of results have, whatever their source."""

# Every table of results starts with these.
MAIN_COLUMNS = ["id", "input", "model", "score", "cost"]
TOKEN_KINDS = ("input", "output", "total", "cache_read", "cache_write", "cache_write_1h")
TOKEN_COLUMNS = [f"{kind}_tokens" for kind in TOKEN_KINDS]
# The last two are read from a source, and then counted in the output and in the cache's writes.
COUNT_COLUMNS = [*TOKEN_COLUMNS, "reasoning_tokens", "cache_write_5m_tokens"]
PROPENSITY = "propensity"  # the chance that this model was picked for this input
NUMBER_COLUMNS = ["score", "cost", *TOKEN_COLUMNS, "latency", PROPENSITY]

CURRENCY = "cost_currency"  # present only if it is not USD
ESTIMATED_INPUT = "estimated_input_tokens"  # of a request that is more than the user's words
REASONING_COLUMNS = ("reasoning_content", "thinking")
HIDDEN_REASONING = "hidden_reasoning"  # set where a tool neither kept nor counted the reasoning
PROVIDER_MODEL = "provider_model"  # the column in which a tool's reader leaves the model's id
# Where a judge compared each reply with a logged one: the logged model, and a digest of the request
# and the two replies, which is empty where they are equal.
JUDGED_AGAINST, PAIR = "judged_against", "pair"
FLIPPED = "flipped"  # 1 where that judge changed sides when the two were swapped, and else 0
WORSE, TIED, BETTER = 0.0, 0.5, 1.0  # the scores that such a judge gives
DROPPED = "dropped_after"  # set on the rows of a model that an adaptive run stopped calling
# Starts the name of a column that holds the model that a router chose for each input.
ROUTER_PREFIX = "router:"
