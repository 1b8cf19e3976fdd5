"""Finding the fixed wording that many texts share, such as a prompt's template.

A text is reduced to its phrases: each run of three words near its start or its end. A template is
a set of phrases that recur together. What differs from text to text drops out by being rare.
"""

import re
import string
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, TypeAlias
from zlib import crc32

Phrases: TypeAlias = frozenset[str]  # each is three tokens, with spaces between

START, END, BLANK = "^", "$", "0"
# These patterns run on every request, so each begins with a character that is quick to find.
NUMBER = re.compile(r"[0-9@][\w.:@-]*(?<![.:])")  # or an id, a time or an address
NAME = re.compile(r" [A-Z](?<=[a-z0,:] .)[^\W\dA-Z]+\b")  # in the middle of a sentence
BLANKS = re.compile(r"0(?:[ ,/]+0)+")
IDEOGRAPH = re.compile(r"([\u2e80-\u9fff])")  # Chinese and Japanese have no spaces
NO_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation.replace(":", ""), " "))
SYMBOL = re.compile(r"[\^$:0a-z]")  # such as the letters of a formula or a list

# How much texts must share, unless it is all of them or a label such as "Summarise:".
MIN_TOKENS_AT_ENDS, MIN_WORDS_AT_ENDS, MIN_WORDS_ANYWHERE = 5, 4, 9
MAX_SLOT_PHRASES = 4  # that change when one or two words do
MIN_VARIANT_TEXTS = 3
# Variants of a template are told apart if a few cover most of its texts. Many are its data.
FEW, MOST = 6, 0.8
# Memory is bounded by these. As templates add up, a new one needs more texts.
MAX_TEMPLATES, MAX_NEW_TEMPLATES, TEMPLATES_PER_EXTRA_TEXT = 2000, 50, 50
EXAMPLES = 12


class Outline(NamedTuple):
    """What is kept of a text."""

    excerpt: str
    phrases: Phrases


def outline(opening: str, ending: str = "") -> Outline:
    """Return the outline of a text that begins and ends so. Without an ending, it is whole."""
    excerpt = f"{opening} ... {ending}" if ending else opening
    masked = BLANKS.sub(BLANK, NAME.sub(f" {BLANK}", NUMBER.sub(BLANK, excerpt)))
    return Outline(excerpt, _phrases(masked))


@lru_cache(maxsize=1024)
def _phrases(text: str) -> Phrases:
    text = text if text.isascii() else IDEOGRAPH.sub(r" \1 ", text)
    tokens = [START, *text.lower().translate(NO_PUNCTUATION).replace(":", " : ").split(), END]
    if BLANK in text:  # an id may begin with letters
        tokens = [BLANK if BLANK in token else token for token in tokens]
    return frozenset(map(" ".join, zip(tokens, tokens[1:], tokens[2:], strict=False)))


def has_label(phrases: Phrases) -> bool:
    """Tell whether the phrases have a colon, as an instruction in front of its data does."""
    return any(phrase.endswith(":") for phrase in phrases)


def few_cover_most(counts: Sequence[int], total: int) -> bool:
    """Tell whether the few largest counts make up most of a total."""
    return sum(sorted(counts, reverse=True)[:FEW]) >= MOST * total


@dataclass(eq=False)
class Template:
    """Wording that texts share."""

    phrases: Phrases
    uses: int = 0
    examples: list[str] = field(default_factory=list)

    def add_example(self, excerpt: str) -> None:
        """Keep a few distinct excerpts, chosen by hash so that the texts' order does not matter."""
        if excerpt not in self.examples:
            insort(self.examples, excerpt, key=lambda text: crc32(text.encode(errors="replace")))
            del self.examples[EXAMPLES:]


class TemplateFinder:
    """Learns templates from batches of texts.

    Args:
        min_texts: How many texts of a batch make a template.
        general_phrases: A template with fewer phrases than this may have any number of variants,
            as "You are a helpful assistant" has.
    """

    def __init__(self, min_texts: int, general_phrases: int) -> None:
        self._min_texts, self._general_phrases = min_texts, general_phrases
        self._templates: dict[Phrases, Template] = {}
        self._by_phrase: defaultdict[str, list[Template]] = defaultdict(list)
        self._keys: set[str] = set()  # of `_by_phrase`; a set is quicker to intersect

    def add(self, outlines: Mapping[Outline, int]) -> dict[Outline, Template | None]:
        """Return the template of each outline in a batch. Its number says how many texts had it."""
        texts: Counter[Phrases] = Counter()
        for each, count in outlines.items():
            texts[each.phrases] += count
        matches = {phrases: self._match(phrases) for phrases in texts}
        unmatched = {phrases: texts[phrases] for phrases in texts if not matches[phrases]}
        if self._learn(unmatched):
            matches |= {phrases: self._match(phrases) for phrases in unmatched}
        found = {each: matches[each.phrases] for each in outlines}
        for each, template in found.items():
            if template:
                template.uses += outlines[each]
                template.add_example(each.excerpt)
        return found

    def merged(self) -> dict[Template, Template]:
        """Return for each template the one that stands for it, now that all texts were seen."""
        used = {phrases: each.uses for phrases, each in self._templates.items() if each.uses}
        shared = self._search(used, frozenset(), 1)
        families: dict[Phrases, Template] = {}
        merged = {}
        for phrases in sorted(used, key=lambda phrases: -used[phrases]):
            fixed = max((each for each in shared if each <= phrases), key=len, default=phrases)
            fixed = next((each for each in families if _are_alike(each, fixed)), fixed)
            family, own = families.setdefault(fixed, Template(fixed)), self._templates[phrases]
            family.examples += own.examples
            merged[own] = family
        return merged

    def _match(self, phrases: Phrases) -> Template | None:
        """Return the longest template that a text has all of."""
        candidates = (t for key in phrases & self._keys for t in self._by_phrase[key])
        matches = [each for each in candidates if each.phrases <= phrases]
        if len(matches) < 2:
            return next(iter(matches), None)
        return max(matches, key=lambda each: (len(each.phrases), sorted(each.phrases)))

    def _learn(self, texts: Mapping[Phrases, int]) -> bool:
        """Add the templates of these texts, and tell whether there were any."""
        min_texts = self._min_texts + len(self._templates) // TEMPLATES_PER_EXTRA_TEXT
        room = min(MAX_NEW_TEMPLATES, MAX_TEMPLATES - len(self._templates))
        new = Counter(self._search(texts, frozenset(), min_texts)).most_common(room)
        for phrases, _ in new:
            self._templates[phrases] = Template(phrases)
            self._by_phrase[max(phrases)].append(self._templates[phrases])
            self._keys.add(max(phrases))
        return bool(new)

    def _search(
        self, texts: Mapping[Phrases, int], parent: Phrases, min_texts: int
    ) -> dict[Phrases, int]:
        """Return the templates that add to a parent's wording, each with its number of texts."""
        found: dict[Phrases, int] = {}
        for branch in _branches(texts, parent, min_texts):
            shared, count = frozenset.intersection(*branch), sum(branch.values())
            is_whole_text = len(branch) == 1
            if not (_differs(shared, parent) if parent else is_whole_text or _is_wording(shared)):
                # So little is shared that it may be chance, or one value of a slot.
                deeper = _branches(branch, shared, min_texts)
                for part in deeper:
                    found |= self._search(part, parent, min_texts)
                continue
            variants = self._search(branch, shared, max(min_texts, MIN_VARIANT_TEXTS))
            counts = [*variants.values(), branch.get(shared, 0)]
            if len(shared) >= self._general_phrases and not few_cover_most(counts, count):
                variants = {}
            found |= variants
            if rest := count - sum(variants.values()):
                found[shared] = rest
        return found


def _branches(
    texts: Mapping[Phrases, int], shared: Phrases, min_texts: int
) -> Iterator[dict[Phrases, int]]:
    """Divide texts by their commonest phrases beyond the shared ones. Small groups are left out."""
    # Most phrases occur once, and counting is far quicker than listing who holds them.
    copies = (phrases for phrases, count in texts.items() for _ in range(min(count, min_texts)))
    uses = Counter(chain.from_iterable(copies))
    common = {phrase for phrase, count in uses.items() if count >= min_texts} - shared
    holders: defaultdict[str, list[Phrases]] = defaultdict(list)
    for phrases in texts:
        for phrase in phrases & common:
            holders[phrase].append(phrases)
    counts = ((sum(map(texts.__getitem__, each)), phrase) for phrase, each in holders.items())
    remaining = dict(texts)
    for _, phrase in sorted(counts, reverse=True):
        branch = {phrases: texts[phrases] for phrases in holders[phrase] if phrases in remaining}
        if sum(branch.values()) >= min_texts:
            for phrases in branch:
                del remaining[phrases]
            yield branch


def _is_wording(phrases: Phrases) -> bool:
    """Tell whether texts share more than free writing does by chance."""
    triples = sorted(map(str.split, phrases))
    if len(_words(chain.from_iterable(triples))) >= MIN_WORDS_ANYWHERE:
        return True
    opening = _run_from(START, triples)
    if ":" in opening and _words(opening):
        return True
    ends = opening + _run_from(END, (triple[::-1] for triple in triples))
    return len(ends) >= MIN_TOKENS_AT_ENDS and len(_words(ends)) >= MIN_WORDS_AT_ENDS


def _run_from(edge: str, triples: Iterable[list[str]]) -> list[str]:
    """Return the unbroken run of words that phrases spell from one edge of a text."""
    following = {(first, second): third for first, second, third in triples}
    run = list(next((pair for pair in following if pair[0] == edge), ()))
    while run and (word := following.pop((run[-2], run[-1]), None)):
        run.append(word)
    return run[1:]


def _words(tokens: Iterable[str]) -> set[str]:
    return {token for token in tokens if not SYMBOL.fullmatch(token)}


def _differs(phrases: Phrases, other: Phrases) -> bool:
    """Tell whether the phrases have more of their own than a value in a slot would give them."""
    own = len(phrases - other)
    return own > MAX_SLOT_PHRASES or 3 * own > len(phrases)


def _are_alike(one: Phrases, other: Phrases) -> bool:
    return not (_differs(one, other) or _differs(other, one))
