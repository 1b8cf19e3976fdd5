"""Dropping, renaming and capping the fields of a request, for a model that needs it."""

from pydantic import Field

from routerlab.providers.settings import Settings
from routerlab.wire.request import OUTPUT_LIMITS
from routerlab.wire.values import Json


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
