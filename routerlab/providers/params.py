"""Dropping, renaming and capping the fields of a request, for a model that needs it."""

from pydantic import Field

from routerlab.providers.settings import Settings
from routerlab.wire.request import OUTPUT_LIMITS, output_limit
from routerlab.wire.values import Json, dig

MIN_THINKING_BUDGET = 1024  # providers refuse a smaller one


class Params(Settings):
    """The fields to remove from each request, to rename, and to keep under a limit."""

    drop: tuple[str, ...] = ()
    rename: dict[str, str] = Field(default_factory=dict)
    cap: dict[str, int | float] = Field(default_factory=dict)

    def apply(self, body: Json) -> Json:
        """Return the body with these changes made. The order of its fields is kept."""
        if not (self.drop or self.rename or self.cap):
            return body
        changed = {}
        for key, value in body.items():
            name = self.rename.get(key, key)
            is_name_taken = name != key and body.get(name) is not None
            if key in self.drop or is_name_taken:
                continue
            # A cap on the output holds under each of its names.
            names = OUTPUT_LIMITS if key in OUTPUT_LIMITS else (key, name)
            if isinstance(value, int | float):
                caps = [self.cap[each] for each in names if each in self.cap]
                value = min([value, *caps])
            if value is not None or name not in changed:
                changed[name] = value
        return changed


def fit_thinking_budget(body: Json) -> Json:
    """Return the body with a thinking budget below its output limit, as providers require."""
    limit, budget = output_limit(body), dig(body, "thinking", "budget_tokens")
    if not (isinstance(budget, int) and 0 < limit <= budget):
        return body
    if limit <= MIN_THINKING_BUDGET:
        return {key: value for key, value in body.items() if key != "thinking"}
    budget = max(MIN_THINKING_BUDGET, limit // 2)  # half the output is left for the answer
    return body | {"thinking": body["thinking"] | {"budget_tokens": budget}}
