"""The example's questions: ten kinds of task, each with an answer that code can check."""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

PER_TASK = 60


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    rivals: tuple[str, ...] = ()  # wrong answers that the question itself offers


def pairs(listing: str) -> list[tuple[str, str]]:
    entries = (entry.split(":") for entry in listing.split(","))
    return [(left.strip(), right.strip()) for left, right in entries]


CAPITALS = pairs("""
    France:Paris, Japan:Tokyo, Italy:Rome, Spain:Madrid, Germany:Berlin, Egypt:Cairo,
    Russia:Moscow, China:Beijing, Greece:Athens, Portugal:Lisbon, Ireland:Dublin, Norway:Oslo,
    Sweden:Stockholm, Finland:Helsinki, Denmark:Copenhagen, Austria:Vienna, Poland:Warsaw,
    Hungary:Budapest, Belgium:Brussels, Canada:Ottawa, Australia:Canberra, Turkey:Ankara,
    Peru:Lima, Chile:Santiago, Cuba:Havana, Kenya:Nairobi, Thailand:Bangkok, Vietnam:Hanoi,
    Iran:Tehran, Iraq:Baghdad, Nigeria:Abuja, Morocco:Rabat, Ghana:Accra, Senegal:Dakar,
    Nepal:Kathmandu, Pakistan:Islamabad, New Zealand:Wellington, Uruguay:Montevideo,
    Ecuador:Quito, Croatia:Zagreb, Slovenia:Ljubljana, Slovakia:Bratislava, Latvia:Riga,
    Estonia:Tallinn, Lithuania:Vilnius, Armenia:Yerevan, Uzbekistan:Tashkent, Laos:Vientiane,
    Bhutan:Thimphu, Namibia:Windhoek, Botswana:Gaborone, Rwanda:Kigali, Zambia:Lusaka,
    Malawi:Lilongwe, Eritrea:Asmara, Suriname:Paramaribo, Belize:Belmopan, Fiji:Suva,
    Kyrgyzstan:Bishkek, Oman:Muscat""")
PAST_TENSES = pairs("""
    go:went, eat:ate, see:saw, run:ran, take:took, give:gave, write:wrote, drink:drank,
    swim:swam, sing:sang, buy:bought, bring:brought, think:thought, teach:taught, catch:caught,
    fly:flew, grow:grew, know:knew, throw:threw, draw:drew, drive:drove, ride:rode, speak:spoke,
    break:broke, choose:chose, freeze:froze, steal:stole, wear:wore, tear:tore, hide:hid,
    bite:bit, fall:fell, feed:fed, feel:felt, keep:kept, sleep:slept, leave:left, lose:lost,
    build:built, send:sent, spend:spent, stand:stood, sell:sold, tell:told, win:won, dig:dug,
    seek:sought, fight:fought, flee:fled, cling:clung, sting:stung, shake:shook, swear:swore,
    walk:walked, carry:carried, stop:stopped, study:studied, play:played, begin:began,
    forget:forgot""")
WORDS = {
    "French": pairs("""
        chien:dog, pomme:apple, maison:house, livre:book, eau:water, fromage:cheese,
        voiture:car, cheval:horse, oiseau:bird, neige:snow, lune:moon, soleil:sun, lait:milk,
        fenêtre:window, couteau:knife, abeille:bee, genou:knee, nuage:cloud, fraise:strawberry,
        écureuil:squirrel"""),
    "Spanish": pairs("""
        gato:cat, leche:milk, mesa:table, libro:book, rojo:red, puerta:door, queso:cheese,
        árbol:tree, lluvia:rain, zapato:shoe, huevo:egg, fuego:fire, mano:hand, cuchara:spoon,
        mariposa:butterfly, espejo:mirror, cebolla:onion, almohada:pillow, puente:bridge,
        zanahoria:carrot"""),
    "German": pairs("""
        Hund:dog, Brot:bread, Wasser:water, Katze:cat, Stuhl:chair, Blume:flower, Apfel:apple,
        Berg:mountain, Vogel:bird, Schlüssel:key, Pferd:horse, Gabel:fork, Regen:rain,
        Zucker:sugar, Kartoffel:potato, Handschuh:glove, Igel:hedgehog, Löffel:spoon,
        Zahn:tooth, Birne:pear"""),
}
GOODS = ["kettle", "backpack", "desk lamp", "keyboard", "tent", "blender", "printer", "jacket"]
PRAISE = [
    "works perfectly and I love it",
    "is excellent, and it arrived early",
    "is the best thing I bought this year",
    "has not let me down once",
    "is far better than I feared",
    "left me with nothing to complain about",
]
COMPLAINTS = [
    "is terrible and I hate it",
    "broke on the second day",
    "was a complete waste of money",
    "is not nearly as good as promised",
    "would be great if it ever worked",
    "looks lovely in the bin, where it now lives",
]
KINDS = {
    "fruit": ["banana", "mango", "cherry", "peach", "plum", "apricot"],
    "animal": ["tiger", "rabbit", "otter", "camel", "badger", "dolphin"],
    "tool": ["hammer", "wrench", "chisel", "screwdriver", "pliers", "shovel"],
    "metal": ["copper", "iron", "zinc", "nickel", "silver", "titanium"],
    "musical instrument": ["violin", "trumpet", "flute", "cello", "oboe", "banjo"],
}
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
MONTHS = [
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
]
NUMBER_ONLY = "Answer with the number only."


def capitals(rng: random.Random) -> Iterator[Question]:
    wordings = ["What is the capital of {}?", "Which city is the capital of {}?"]
    for country, city in CAPITALS:
        yield Question(rng.choice(wordings).format(country), city)


def grammar(rng: random.Random) -> Iterator[Question]:
    wordings = ['What is the past tense of "{}"?', 'Give the simple past of the verb "{}".']
    for verb, past in PAST_TENSES:
        yield Question(rng.choice(wordings).format(verb), past)


def translation(rng: random.Random) -> Iterator[Question]:
    wordings = ['Translate the {} word "{}" into English.', 'What does the {} word "{}" mean?']
    for language, words in WORDS.items():
        for word, english in words:
            yield Question(rng.choice(wordings).format(language, word), english)


def arithmetic(rng: random.Random) -> Iterator[Question]:
    while True:
        top = rng.choice([9, 9, 99, 999])
        b, a = sorted(rng.randint(2, top) for _ in range(2))
        small = rng.randint(2, 12)
        sums = {f"{a} + {b}": a + b, f"{a} - {b}": a - b, f"{a} times {small}": a * small}
        expression = rng.choice(list(sums))
        yield Question(f"What is {expression}? {NUMBER_ONLY}", str(sums[expression]))


def word_problems(rng: random.Random) -> Iterator[Question]:
    while True:
        a, b, c = rng.randint(8, 30), rng.randint(2, 7), rng.randint(2, 6)
        stories = {
            f"A shelf holds {a} books. {b} more are added. How many books are there now?": a + b,
            f"A bus carries {a} people. {b} get off. How many are left on the bus?": a - b,
            f"A box holds {b} pens. How many pens are in {c} boxes?": b * c,
            f"{b * c} sweets are shared equally by {c} children. How many does each get?": b,
            f"A farm has {a} hens. It sells {b} and buys {c}. How many has it now?": a - b + c,
        }
        story = rng.choice(list(stories))
        yield Question(f"{story} {NUMBER_ONLY}", str(stories[story]))


def sentiment(rng: random.Random) -> Iterator[Question]:
    while True:
        label, rival = rng.sample(["positive", "negative"], 2)
        opinion = rng.choice(PRAISE if label == "positive" else COMPLAINTS)
        review = f"The {rng.choice(GOODS)} {opinion}."
        text = f'Review: "{review}"\nIs this review positive or negative? Answer in one word.'
        yield Question(text, label, (rival,))


def extraction(rng: random.Random) -> Iterator[Question]:
    while True:
        fields = rng.sample(["order", "invoice", "ticket", "customer"], rng.randint(1, 3))
        codes = [f"{rng.choice('ABKMRT')}{rng.randint(1000, 9999)}" for _ in fields]
        facts = " ".join(f"My {f} code is {c}." for f, c in zip(fields, codes, strict=True))
        asked = rng.randrange(len(fields))
        message = f"Hello, my {rng.choice(GOODS)} has not arrived. {facts}"
        text = f'Message: "{message}"\nWhat is the {fields[asked]} code?'
        yield Question(text, codes.pop(asked), tuple(codes))


def categories(rng: random.Random) -> Iterator[Question]:
    while True:
        kind, *others = rng.sample(list(KINDS), 3)
        answer, rivals = rng.choice(KINDS[kind]), tuple(rng.choice(KINDS[k]) for k in others)
        options = ", ".join(rng.sample([answer, *rivals], 3))
        text = f"Which of these is a kind of {kind}: {options}? Answer in one word."
        yield Question(text, answer, rivals)


def calendar(rng: random.Random) -> Iterator[Question]:
    while True:
        unit, names = rng.choice([("day", DAYS), ("month", MONTHS)])
        start, step = rng.randrange(len(names)), rng.choice([1, 1, -1, -1, 2, 3, -2])
        distance = f"{abs(step)} {unit}s" if abs(step) > 1 else "right"
        side = "after" if step > 0 else "before"
        answer = names[(start + step) % len(names)]
        rivals = tuple(name for name in names if name not in (answer, names[start]))
        yield Question(f"Which {unit} comes {distance} {side} {names[start]}?", answer, rivals)


def code_reading(rng: random.Random) -> Iterator[Question]:
    while True:
        values = rng.sample(range(2, 40), rng.randint(3, 5))
        a, b, word = values[0], values[1], rng.choice(KINDS["animal"])
        programs = {
            f"print(max({values}))": max(values),
            f"print(len({values}))": len(values),
            f"items = {values}\nprint(items[1])": b,
            f"x = {a}\nx += {b}\nprint(x)": a + b,
            f'print(len("{word}"))': len(word),
        }
        program = rng.choice(list(programs))
        text = f"What does this Python code print? {NUMBER_ONLY}\n\n{program}"
        yield Question(text, str(programs[program]))


TASKS: list[Callable[[random.Random], Iterator[Question]]] = [
    *(capitals, grammar, translation, arithmetic, word_problems),
    *(sentiment, extraction, categories, calendar, code_reading),
]


def all_questions() -> dict[str, Question]:
    """Every question by its id, which is the task's name and a number."""
    questions = {}
    for task in TASKS:
        stream, distinct = task(random.Random(task.__name__)), {}
        while len(distinct) < PER_TASK:
            question = next(stream)
            distinct[question.text] = question
        for number, question in enumerate(distinct.values()):
            questions[f"{task.__name__}-{number:02}"] = question
    return questions


def is_correct(question: Question, reply: str) -> bool:
    """A number must be the reply's last. A word must be in it, and none of its rivals."""
    if question.answer.isdigit():
        numbers = re.findall(r"-?\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", reply))
        return bool(numbers) and float(numbers[-1]) == float(question.answer)
    words = set(re.findall(r"\w+", reply.casefold()))
    return question.answer.casefold() in words and words.isdisjoint(
        rival.casefold() for rival in question.rivals
    )
