"""The starter's training requests, drawn from the text files beside this one.

A language model wrote those files and their labels. Every request gets a new set of routes, with
new names and wording, so the only way to the right answer is to read the criteria.
"""

import random
from dataclasses import dataclass
from pathlib import Path

from routerlab.kev.questions import APPLICABLE, COMPETENCE, COMPLEXITY, route_question

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Tag:
    """Something that a route can be for: a subject, a kind of task or a level of difficulty."""

    family: str
    names: tuple[str, ...]
    phrases: tuple[str, ...]


@dataclass(frozen=True)
class Prompt:
    text: str
    complexity: int
    task: str
    subject: Tag | None
    templated: bool = False


def rows(name):
    lines = (HERE / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def cells(line, separator="|"):
    return tuple(cell.strip() for cell in line.split(separator))


def read_tag(line):
    family, names, phrases = cells(line)
    return Tag(family, cells(names, ","), cells(phrases, ";"))


def read_prompts():
    for line in rows("prompts.txt"):
        if line.startswith("= "):
            subject = None if line.startswith("= none") else read_tag(line[2:])
        else:
            complexity, task, text = line.split(" ", 2)
            yield Prompt(text.replace("\\n", "\n"), int(complexity), task, subject)


def read_topics():
    for family, name, phrase, things in map(cells, rows("topics.txt")):
        subject = Tag(family, (name,), (phrase, phrase, name.replace("-", " ")))
        yield from (Prompt(thing, 1, "explain", subject, True) for thing in cells(things, ","))


TAGS = {tag.family: tag for tag in map(read_tag, rows("tags.txt"))}
OTHER, EASY, MEDIUM, HARD = (TAGS.pop(name) for name in ("other", "easy", "medium", "hard"))
WRITTEN, TOPICS = list(read_prompts()), list(read_topics())
TURNS = list(map(cells, rows("turns.txt")))
SOFTWARE = WRITTEN[0].subject

LIGHT_TASKS = ("fact", "extract", "classify", "edit", "format", "translate", "chat", "summarise")
CODE_TASKS = ("code", "debug", "refactor")
HEAVY_TASKS = ("design", "review", "decide", "analyse", "prove")
# Tasks so alike that one is no fair wrong answer for another.
ALIKE = [
    {"fact", "explain", "howto", "advise", "trouble"},
    {"advise", "ideas"},
    {"advise", "decide", "analyse"},
    {"debug", "trouble"},
    {"calc", "prove", "logic"},
    {"analyse", "prove", "logic"},
    {"analyse", "review"},
    {"edit", "format"},
    {"create", "play"},
]
MODEL_NAMES = cells(
    "alpha, beta, gamma, delta, route-a, route-b, route-c, m1, m2, m3, blue, green, red, qwen3-4b, "
    "llama-70b, gpt-5, claude, gemini, mistral, phi, gemma-2b, deepseek, team-1, team-2, queue_7, "
    "north, south, kim, omar, zoe, primary, backup, vendor/model-x, atlas, nova, orion, A, B, C",
    ",",
)
PHRASINGS = (
    *["{}"] * 8,
    *cells(
        "Use for {}|Best at {}|Handles {}|Good for {}.|Requests about {}|Anything to do with {}|"
        "Specialist in {}|For {}|Send here: {}|Pick this when the user needs {}"
    ),
)
ASKING = cells(
    "Tell me about {}.|What should I know about {}?|I have a question about {}.|Explain {}|{}?|"
    "Any tips on {}?|I need help with {}.|Can you go over {} for a beginner?|I'm confused by {}|"
    "We were arguing about {} last night. Who is right?|Where can I learn more about {}?|"
    "My friend keeps mentioning {} and I feel lost.|What do people get wrong about {}?|"
    "I'm having trouble with {}.|What's the deal with {}?|Something came up with {} today."
)
OPENINGS = cells(
    "Hi!|Hey,|Quick one:|Please help.|Sorry to bother you.|Question:|OK so|Good afternoon.|"
    "I asked a colleague and got nowhere, so I am trying here.|"
    "I have been putting this off all week and finally have a free moment."
)
CLOSINGS = cells("Thanks!|Thank you in advance.|Any help appreciated|pls|Cheers|It's for tomorrow.")
COMPLAINTS = cells(
    "That's wrong.|It still doesn't work.|No, that is not what I asked for.|Same error as before.|"
    "That didn't work at all. Try again.|You broke it.|This is incorrect, redo it.|Nope, useless."
)
REMINDERS = cells(
    "You missed part of it.|Good start, but finish the rest.|That's only half of it.|"
    "Almost. One piece is still missing.|Better, but not complete."
)
RETRIES = cells("Try again.|Please continue.|Keep going.|Can you try another way?|Why?|Fix it.")
THANKS = cells("Thanks!|Perfect.|Great, that works.|Nice.|Exactly right.")
CHANGES = cells(
    "Never mind.|Forget that.|Different question:|Leave it, I did it myself.|Unrelated:"
)
ANY_REPLY = (
    cells("I can't do that.|Sorry, I failed to find an answer.|I don't know.|That did not work."),
    cells("Here is the first part; the rest is missing.|I did some of it, but not all."),
    cells("Done. Here it is in full.|Here you go, complete and checked.|Sure, all finished."),
)


class Writer:
    """Draws requests about some of the prompts, with routes for any of their subjects."""

    def __init__(self, written, topics, seed):
        self.written, self.topics, self.chance = written, topics, random.Random(seed)
        self.subjects = list(dict.fromkeys(p.subject for p in written + topics if p.subject))
        self.pick = self.chance.choice

    def often(self, share):
        return self.chance.random() < share

    def request(self):
        if self.often(0.13):
            return self.conversation()
        prompt = self.pick(self.topics if self.often(0.3) else self.written)
        return {"state": self.worded(prompt), "questions": self.questions(prompt)}

    def worded(self, prompt):
        text = self.pick(ASKING).format(prompt.text) if prompt.templated else prompt.text
        if self.often(0.12):
            text = f"{self.pick(OPENINGS)} {text}"
        if self.often(0.08):
            text = f"{text} {self.pick(CLOSINGS)}"
        return text.lower().rstrip(".?") if self.often(0.1) else text

    def questions(self, prompt):
        questions = {"model_route": self.route(prompt)}
        if not prompt.templated and self.often(0.35):
            # The line between two levels is a matter of opinion, so neighbours get a share.
            shares = {0: 0.8, 1: 0.1}
            target = {str(i): shares.get(abs(i - prompt.complexity), 0) for i in range(4)}
            questions["complexity"] = COMPLEXITY | {"target": target}
        return questions

    def route(self, prompt):
        """Return a question whose first route is right. The trainer shuffles them."""
        kinds = [self.by_subject] * 4 if prompt.subject else []
        if not prompt.templated:
            kinds += [self.by_task] * 3 + [self.by_tier] + [self.by_workload] * 2
        while not (routes := self.pick(kinds)(prompt)):
            pass
        criteria = self.described(routes)
        return route_question(criteria) | {"label": next(iter(criteria))}

    def by_subject(self, prompt):
        own = prompt.subject
        wrong = [s for s in self.subjects if s != own and not overlap(prompt, s)]
        near = [s for s in wrong if s.family == own.family]
        broad = SOFTWARE if own.family == "software" and self.often(0.3) else own
        if broad == SOFTWARE:
            wrong, near = [s for s in wrong if s.family != "software"], []
        return self.among(broad, wrong, near)

    def by_task(self, prompt):
        unfair = {prompt.task}.union(*(group for group in ALIKE if prompt.task in group))
        if prompt.subject and prompt.subject.family == "software":
            unfair |= {"code", "trouble"}
        wrong = [tag for task, tag in TAGS.items() if task not in unfair]
        family = prompt.subject and prompt.subject.family
        unrelated = [s for s in self.subjects if s.family != family and not overlap(prompt, s)]
        return self.among(TAGS[prompt.task], wrong + self.chance.sample(unrelated, 5), [])

    def among(self, right, wrong, near):
        count = self.pick((1, 2, 2, 2, 3, 3, 4, 5))
        pool = self.chance.sample(near, min(len(near), self.pick((0, 1, 2))))
        pool += [tag for tag in self.chance.sample(wrong, 13) if tag not in pool]
        routes = [[right], *([pool.pop(0)] for _ in range(count))]
        for route in routes if self.often(0.25) else ():
            route.append(pool.pop())
        if self.often(0.07):
            return [[OTHER], *routes[1:]]
        return [*routes, [OTHER]] if self.often(0.18) else routes

    def by_tier(self, prompt):
        right = (EASY, EASY, MEDIUM, HARD)[prompt.complexity]
        tiers = (EASY, MEDIUM, HARD) if right == MEDIUM or self.often(0.3) else (EASY, HARD)
        return [[right], *([tier] for tier in tiers if tier != right)]

    def by_workload(self, prompt):
        """Ask about a light model, a heavy one, and often specialists, who come first."""

        def several(tasks, *extra):
            own = [TAGS[prompt.task]] if prompt.task in tasks and self.often(0.8) else []
            pool = [tag for tag in (*map(TAGS.get, tasks), *extra) if tag not in own]
            return own + self.chance.sample(pool, self.pick((1, 2, 2, 3)))

        light, heavy = several(LIGHT_TASKS, EASY, EASY), several(HEAVY_TASKS, HARD, HARD)
        coding = several(CODE_TASKS, SOFTWARE)
        others = [coding] if self.often(0.7) else []
        if prompt.task in CODE_TASKS:
            return [coding, light, heavy]
        if prompt.subject and prompt.subject.family in ("software", "computing"):
            return None
        if prompt.complexity == 3 or prompt.task in HEAVY_TASKS:
            return [heavy, light, *others]
        if prompt.complexity <= 1 or prompt.task in LIGHT_TASKS:
            return [light, heavy, *others]
        return None

    def described(self, routes):
        opaque, bare = self.often(0.45), self.often(0.06)
        phrasing, criteria = self.pick(PHRASINGS), {}
        for tags in routes:
            tags = list(dict.fromkeys(tags))
            name = self.pick(MODEL_NAMES if opaque else self.pick(tags).names)
            if len(tags) > 2 and not opaque and self.often(0.7):
                name = self.pick(workload_names(tags))
            while name in criteria:
                name = self.pick(MODEL_NAMES)
            phrases = [self.pick(tag.phrases) for tag in self.chance.sample(tags, len(tags))]
            text = ("{}" if tags == [OTHER] else phrasing).format(", ".join(phrases))
            named = len(tags) == 1 and name in tags[0].names
            criteria[name] = "" if bare and named else text[0].upper() + text[1:]
        return criteria

    def conversation(self):
        level = self.pick((0, 1, 2))
        turn, follow_up = self.turn(level)
        related, questions = self.often(0.55), {}
        if not related:
            prompt = self.pick(self.written)
            lead = self.pick(THANKS if level == 2 else CHANGES) if self.often(0.4) else ""
            latest = f"{lead} {prompt.text}".strip()
            questions = self.questions(prompt) if self.often(0.7) else {}
        elif self.often(0.45):
            latest = follow_up
        elif level < 2:
            latest = self.pick(RETRIES + (COMPLAINTS, REMINDERS)[level])
        elif self.often(0.3):
            latest = f"{self.pick(THANKS)} {follow_up}"
        else:  # the assistant thought it was done, and the user knows better
            level = self.pick((0, 0, 1))
            latest = self.pick((COMPLAINTS, REMINDERS)[level])
        earlier = [self.turn(self.pick((0, 1, 2, 2)))[0]] if self.often(0.25) else []
        questions["competence"] = COMPETENCE | {"label": level}
        questions["applicable"] = APPLICABLE | {"label": related and level < 2}
        state = {"latest_user": latest, "visible_conversation": [*earlier, turn]}
        return {"state": state, "questions": questions}

    def turn(self, level):
        task, tools, done, partly, failed, follow_up = self.pick(TURNS)
        reply = (failed, partly, done)[level]
        if self.often(0.2):
            task, tools, reply = self.pick(self.written).text, "", self.pick(ANY_REPLY[level])
            follow_up = self.pick(("Now make that shorter.", "Go into more detail on it."))
        calls = [f"{tool}: ok" for tool in tools.split()]
        if calls and self.often((0.85, 0.4, 0.2)[level]):
            error = calls[-1].replace(": ok", ": error")
            calls[-1:] = ([error] * self.pick((1, 2, 3)), [calls[-1], error], [error, calls[-1]])[
                level
            ]
        if calls and level != 1 and (level == 0) == ("error" in calls[-1]) and self.often(0.15):
            reply = ""
        turn = {"user": task, "assistant": reply}
        return turn | {"tools": calls} if calls or self.often(0.6) else turn, follow_up


def overlap(prompt, subject):
    """Tell whether a route for another subject could fairly claim this prompt."""
    if not prompt.subject:
        return subject.family == "maths" and prompt.task == "logic"
    families = {prompt.subject.family, subject.family}
    if len(families) == 2:
        return families == {"software", "computing"} or (
            subject.family == "maths" and prompt.task in ("calc", "prove")
        )
    # A broad subject, one with several names, may take in a narrow one of its family.
    broad = [len(tag.names) > 1 for tag in (prompt.subject, subject)]
    return broad[0] != broad[1] or subject == SOFTWARE or subject.family == "maths"


def workload_names(tags):
    tasks = {tag.family for tag in tags}
    if tasks & set(CODE_TASKS):
        return SOFTWARE.names
    return (HARD if tasks & {*HEAVY_TASKS, "hard"} else EASY).names


def requests(count, development_count):
    """Return requests to train on, and some on other prompts and topics for the temperature."""
    aside = {prompt.subject for prompt in TOPICS[::72]}
    topics = [[p for p in TOPICS if (p.subject in aside) == side] for side in (False, True)]
    written = [p for i, p in enumerate(WRITTEN) if i % 14], WRITTEN[::14]
    training, development = Writer(written[0], topics[0], 0), Writer(written[1], topics[1], 1)
    return (
        [training.request() for _ in range(count)],
        [development.request() for _ in range(development_count)],
    )
