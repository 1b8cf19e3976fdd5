"""Sorting requests into kinds, by their system prompt, their tools and their template."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from routerlab.text import message_words
from routerlab.traffic.kind_names import OTHER, KindKey, name_kinds
from routerlab.traffic.templates import (
    Outline,
    Template,
    TemplateFinder,
    few_cover_most,
    has_label,
    outline,
)
from routerlab.wire.request import Request

BATCH_SIZE = 2000  # requests that are looked at together
MAX_GROUPS = 5000
MAX_KINDS = 30
# A kind is rare if it has less than this share of the requests and of the spend, or is one request.
MIN_SHARE = 0.01
# How many characters of a text's opening and ending are read.
SYSTEM_ENDS, USER_ENDS = (400, 200), (160, 100)
MAX_TOOL_CHARACTERS = 300
# What follows a heading such as "Context:" or "<documents>" was put there for one request.
DATA_HEADING = re.compile(
    r"(?:context|passage|document|source|article|excerpt|snippet|result|knowledge base|history)"
    r"s?(?: \w+)?[:>]"
)
DATA_SEARCH_CHARACTERS = 2000
MIN_INSTRUCTION_CHARACTERS = 20
LEADING_INSTRUCTION = re.compile(r"(?:[^\s:]+ ){2,20}[^\s:]+:(?=\s)")
# Under a system prompt, a shorter template with no colon is likely just how people ask.
MIN_INSTRUCTION_PHRASES = 12


class RequestSketch(NamedTuple):
    """The little that is kept of a request until its batch is sorted."""

    system: Outline | None = None
    tools: str = ""
    user: Outline | None = None
    user_hash: int = 0  # one question that is asked again and again is no template


def find_kinds(requests: Sequence[Request]) -> list[str]:
    """Return the name of each request's kind.

    >>> from routerlab.wire.detect import read_prompt
    >>> words = "cat dog fox owl eel".split()
    >>> texts = [f"Translate into French: {word}" for word in words] + ["How are you?"]
    >>> find_kinds([read_prompt(text) for text in texts])[-2:]
    ['Translate into French', 'other']
    """
    finder = KindFinder()
    groups: list[int] = []
    for start in range(0, len(requests), BATCH_SIZE):
        groups += finder.add(list(map(sketch_request, requests[start : start + BATCH_SIZE])))
    names = finder.names()
    return [names[group] for group in groups]


def sketch_request(request: Request) -> RequestSketch:
    """Return what tells a request's kind. A conversation keeps the kind of its first message."""
    system = "\n".join(request.system).strip()
    words = next(filter(None, map(message_words, request.messages)), "")
    return RequestSketch(
        _outline_system(system) if system else None,
        ", ".join(sorted(tool.name for tool in request.tools))[:MAX_TOOL_CHARACTERS],
        _outline_user(words) if words else None,
        hash(words),
    )


class KindFinder:
    """Finds kinds in a stream of requests, in bounded memory.

    `add` puts each request in a numbered group for good, so sums can be kept by group. `names` then
    says which groups make up each kind.
    """

    def __init__(self) -> None:
        self._systems = TemplateFinder(min_texts=1, general_phrases=10)
        self._templates = TemplateFinder(min_texts=4, general_phrases=0)
        self._groups: dict[KindKey, int] = {}
        self._sizes: Counter[int] = Counter()

    def add(self, batch: Sequence[RequestSketch]) -> list[int]:
        """Return the group of each request in a batch of about `BATCH_SIZE`."""
        systems = self._systems.add(Counter(each.system for each in batch if each.system))
        distinct = dict.fromkeys((each.user, each.user_hash) for each in batch)
        templates = self._templates.add(Counter(user for user, _ in distinct if user))
        groups = []
        for system, tools, user, _ in batch:
            key = KindKey(system and systems[system], tools, user and templates[user])
            if key not in self._groups and len(self._groups) >= MAX_GROUPS:
                key = KindKey(key.system, "", None if key.system else key.template)
            groups.append(self._groups.setdefault(key, len(self._groups)))
        self._sizes.update(groups)
        return groups

    def names(self, costs: Mapping[int, float] | None = None) -> list[str]:
        """Return the name of each group's kind. With the groups' costs, a dear kind is not rare."""
        costs = costs or {}
        total_size, total_cost = self._sizes.total(), sum(costs.values()) or 1

        def common(keys: list[KindKey]) -> list[KindKey]:
            sizes: Counter[KindKey] = Counter()
            spend: defaultdict[KindKey, float] = defaultdict(float)
            for group, key in enumerate(keys):
                sizes[key] += self._sizes[group]
                spend[key] += costs.get(group, 0)
            shares = {k: max(sizes[k] / total_size, spend[k] / total_cost) for k in sizes if any(k)}
            ranked = sorted(shares, key=lambda key: -shares[key])
            return [key for key in ranked if shares[key] >= MIN_SHARE and sizes[key] > 1]

        keys = self._merged_keys()
        kept = set(common(keys)[:MAX_KINDS])
        # A rare variant joins the other requests with its system prompt.
        keys = [key if key in kept else KindKey(key.system) for key in keys]
        names = name_kinds(common(keys)[:MAX_KINDS])
        return [names.get(key, OTHER) for key in keys]

    def _merged_keys(self) -> list[KindKey]:
        """Return each group's key, with only what sets it apart from others."""
        merged: dict[Template | None, Template | None] = {None: None}
        merged.update(self._systems.merged().items())
        merged.update(self._templates.merged().items())
        keys, variants = [], defaultdict[Template | None, Counter[KindKey]](Counter)
        for (system, tools, template), group in self._groups.items():
            system, template = merged[system], merged[template]
            if (system or tools) and template and not _is_instruction(template):
                template = None
            keys.append(KindKey(system, tools, template))
            variants[system][keys[-1]] += self._sizes[group]
        # Tools that are picked for each request, or many ways to ask, do not divide a kind.
        undivided = {
            system
            for system, sizes in variants.items()
            if system and not few_cover_most(list(sizes.values()), sizes.total())
        }
        return [KindKey(key.system) if key.system in undivided else key for key in keys]


def _is_instruction(template: Template) -> bool:
    return has_label(template.phrases) or len(template.phrases) >= MIN_INSTRUCTION_PHRASES


@lru_cache(maxsize=16)  # few, since a system prompt may be long
def _outline_system(text: str) -> Outline:
    start = text[:DATA_SEARCH_CHARACTERS].lower()
    could_have_heading = ":" in start or ">" in start
    heading = could_have_heading and DATA_HEADING.search(start, MIN_INSTRUCTION_CHARACTERS)
    return _outline_ends(text[: heading.end()] if heading else text, *SYSTEM_ENDS)


def _outline_user(text: str) -> Outline:
    opening, ending = USER_ENDS
    if ":" in text[:opening] and (instruction := LEADING_INSTRUCTION.match(text, 0, opening)):
        # What follows is the data, and only a paragraph after that can be fixed again.
        data = text[instruction.end() :].lstrip()
        last_paragraph = data.rpartition("\n\n")[2] if "\n\n" in data else ""
        return outline(instruction[0], last_paragraph[-ending:])
    return _outline_ends(text, opening, ending)


def _outline_ends(text: str, opening: int, ending: int) -> Outline:
    if len(text) <= opening + ending:
        return outline(text)
    return outline(text[:opening], text[-ending:])
