"""Short names for kinds of request, made of the words that their requests share."""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from routerlab.traffic.privacy import KEY_TEXT
from routerlab.traffic.templates import Template
from routerlab.wire.values import valid_unicode

OTHER = "other"
MAX_CHARACTERS = 48  # of each part of a name
GAP = "…"
MIN_FIXED_SHARE = 0.8  # of the examples, which must have a word for it to be shown
MARKUP = re.compile(r"[#*`]+|</?\w+>")


class KindKey(NamedTuple):
    """What the requests of one kind have in common."""

    system: Template | None = None
    tools: str = ""
    template: Template | None = None


def name_kinds(kinds: Sequence[KindKey]) -> dict[KindKey, str]:
    """Return a distinct name for each kind, with no more parts than it takes to tell them apart."""
    wording = _name_templates([kind.system for kind in kinds])
    wording |= _name_templates([kind.template for kind in kinds])
    names: dict[KindKey, str] = {}
    uses = Counter([OTHER])
    for kind in kinds:
        siblings = [each for each in kinds if each.system is kind.system]
        parts = [wording[kind.system]] if kind.system else []
        if kind.tools and (not parts or any(each.tools != kind.tools for each in siblings)):
            parts.append(_shorten(f"tools: {kind.tools}"))
        rivals = (each.template for each in siblings if each.tools == kind.tools)
        if kind.template and (not parts or any(each is not kind.template for each in rivals)):
            parts.append(wording[kind.template])
        name = valid_unicode(" / ".join(parts))
        uses[name] += 1
        names[kind] = name if uses[name] == 1 else f"{name} ({uses[name]})"
    return names


def _name_templates(templates: Sequence[Template | None]) -> dict[Template, str]:
    """Return each template's first words, or where those are another's too, the first to differ."""
    words = {each: _fixed_words(each) for each in templates if each}
    openings = {each: _shorten(" ".join(own)) for each, own in words.items()}
    names = {}
    for template, own in words.items():
        rivals = [words[each] for each in words if openings[each] == openings[template]]
        shared = len(os.path.commonprefix(rivals))  # noqa: RUF071
        skipped = max(shared - 1, 0) if len(rivals) > 1 and shared < len(own) else 0
        names[template] = _shorten(" ".join([GAP, *own[skipped:]] if skipped else own))
    return names


def _fixed_words(template: Template) -> list[str]:
    """Return the words of a template, with a gap for each stretch that varies."""
    examples = [_shown_words(text) for text in template.examples]
    pairs = [list(pairwise(["", *words, ""])) for words in examples]
    counts = Counter(pair for own in pairs for pair in set(own))
    fixed = {pair for pair, count in counts.items() if count >= MIN_FIXED_SHARE * len(examples)}
    # A word that recurs without its neighbours, such as "the", is there by chance.
    shown = (left[1] if {left, right} & fixed else GAP for left, right in pairwise(pairs[0]))
    words = [word for word, _ in groupby(shown)]
    # Where a script has no spaces, the whole text is one word.
    return words if set(words) - {GAP} else [os.path.commonprefix(template.examples)]  # noqa: RUF071


def _shown_words(excerpt: str) -> list[str]:
    return MARKUP.sub(" ", KEY_TEXT.sub(GAP, excerpt)).replace("...", GAP).split()


def _shorten(text: str) -> str:
    text = text.rstrip(f" :.{GAP}")
    short = textwrap.shorten(text, MAX_CHARACTERS, placeholder=GAP)
    short = re.sub(f"[ .,:{GAP}]+{GAP}$", GAP, short)
    return (short if short.strip(GAP) else text[:MAX_CHARACTERS]) or "unnamed"
