"""Ways in which the same request arrives twice."""

import re
import uuid
from random import Random

PLEASANTRIES = [
    *("Thanks.", "Thank you so much!", "Any help is appreciated.", "Please hurry", "Cheers, Sam"),
    *("I really need this by tonight.", "Sorry to ask again!", "Merci d'avance.", "谢谢!"),
]
OPENINGS = [
    "Hi!",
    "Hello, quick question:",
    "Could you help me with this?",
    "Please",
    "One more try.",
]
FILLERS = ["just", "really", "now", "also", "actually", "then", "exactly", "simply", "basically"]


def thanks(text, rng):
    return f"{text} Thanks."


def pleasantries(text, rng):
    return f"{rng.choice(OPENINGS)} {text} {rng.choice(PLEASANTRIES)}"


def typos(text, rng):
    """Swap or drop a letter, about once in every 40 characters."""
    for _ in range(1 + len(text) // 40):
        at = rng.choice([found.start() for found in re.finditer(r"(?=[^\W\d]{2})", text)])
        text = text[:at] + text[at + 1] + rng.choice([text[at], ""]) + text[at + 2 :]
    return text


def punctuation(text, rng):
    return re.sub(r"[.,?:\"']", "", text).lower() + rng.choice(["??", "!", "..."])


def reordering(text, rng):
    words = text.split()
    cut = rng.randrange(1, len(words))
    return " ".join(words[cut:] + words[:cut])


def timestamp(text, rng):
    day, hour, minute, second = (rng.randrange(10, 24) for _ in range(4))
    return f"[2026-03-{day}T{hour}:{minute}:{second}Z] {text}"


def request_id(text, rng):
    return f"{text}\nrequest_id: {uuid.UUID(int=rng.getrandbits(128))}"


def rewording(text, rng):
    """Replace one word in eight, and add one."""
    words = text.split()
    plain = [at for at, word in enumerate(words) if word.isalpha() and word.islower()]
    for at in rng.sample(plain, min(len(plain), len(words) // 8)):
        words[at] = rng.choice(FILLERS)
    words.insert(rng.randrange(len(words)), rng.choice(FILLERS))
    return " ".join(words)


RETRIES = [thanks, pleasantries, typos, punctuation, reordering, timestamp, request_id, rewording]


def retried(texts, retry, times=1):
    """Return the texts, and then each of them again, changed, so many times over."""
    rng = Random(0)
    return [*texts, *(retry(text, rng) for _ in range(times) for text in texts)]


PARAPHRASES = [
    line.split(" | ")
    for line in """\
How do I get red wine out of a carpet? | What's the best way to remove a wine stain from my rug?
Why is the sky blue? | What makes the sky look blue during the day?
Write a short poem about autumn leaves. | Compose a few verses on falling leaves in the fall.
How can I reverse a list in Python? | What is the way to flip the order of a Python list?
What caused the First World War? | Why did World War One break out?
My laptop will not turn on. What should I do? | How do I fix a notebook computer that won't start?
Give me a recipe for vegan pancakes. | How do I make pancakes without eggs or dairy?
Explain how vaccines work. | Describe the way a vaccine protects the body.
How do I ask my boss for a raise? | What's a good way to request higher pay from my manager?
What is the tallest mountain in Africa? | Which African peak is the highest?
How often should I water a cactus? | How frequently does a cactus need watering?
Summarise the plot of Hamlet. | Briefly tell me what happens in Shakespeare's Hamlet.
How do I undo my last git commit? | I committed by mistake in git; how can I take it back?
What are the symptoms of diabetes? | Which signs suggest that someone is diabetic?
Plan a weekend trip to Lisbon. | Suggest a two-day itinerary for visiting Lisbon.
How does compound interest work? | Can you explain compounding of interest on savings?
Why do cats purr? | What is the reason that a cat makes a purring sound?
How can I fall asleep faster? | Give me tips for getting to sleep more quickly.
What is the difference between a virus and a bacterium? | How do bacteria and viruses differ?
How do I change a flat tyre? | What are the steps to replace a punctured tire on my car?
Who painted the Sistine Chapel ceiling? | Which artist did the frescoes in the Sistine Chapel?
How do I centre a div with CSS? | In CSS, what puts a div in the middle of the page?
Write a cover letter for a nursing job. | Draft an application letter for a position as a nurse.
What happens inside a black hole? | Describe what goes on in the interior of black holes.
How do I train a puppy to sit? | What's the trick to teaching a young dog the sit command?
Is coffee bad for my heart? | Does drinking coffee harm cardiovascular health?
What are the rules of offside in football? | Explain soccer's offside law.
How do I tune a guitar by ear? | Without a tuner, how can I get my guitar in tune?
Why do prices rise over time? | What are the causes of inflation?
How long should I boil an egg? | How many minutes does an egg need in boiling water?
How do bees make honey? | By what process is honey produced in a hive?
Recommend a good science fiction novel. | Which sci-fi book should I read next?
How do I stop a tap from dripping? | My faucet leaks. How can I repair it?
What is the best way to learn Japanese? | How should I go about studying the Japanese language?
How do earthquakes happen? | What causes the ground to shake in an earthquake?
How can I make my SQL query faster? | My SQL query is slow. How do I speed it up?
What should I pack for a camping trip? | List the gear I need to bring when I go camping.
How do I start running as a beginner? | I have never jogged before. How do I take up running?
Why did the Roman Empire fall? | What led to the collapse of ancient Rome?
How do I reset a forgotten email password? | I can't recall my email password. How do I recover it?
""".splitlines()
]

PARAPHRASES_IN_OTHER_SCRIPTS = [
    line.split(" | ")
    for line in """\
如何去除地毯上的红酒渍 | 地毯上的红酒污渍怎么去掉
为什么天空是蓝色的 | 天空呈现蓝色的原因是什么
写一首关于秋天落叶的短诗 | 请以秋天的落叶为题写首诗
第一次世界大战的起因是什么 | 第一次世界大战为什么会爆发
仙人掌多久浇一次水 | 应该隔多久给仙人掌浇水
猫はなぜ喉を鳴らすのですか | 猫が喉を鳴らす理由を教えて
Как быстрее заснуть вечером? | Что помогает быстро заснуть по вечерам?
Почему распалась Римская империя? | Из-за чего Римская империя распалась?
Объясни принцип работы вакцины | Объясните, по какому принципу работают вакцины
ما هو أعلى جبل في أفريقيا | أي جبل هو أعلى في قارة أفريقيا
मधुमक्खियाँ शहद कैसे बनाती हैं | शहद मधुमक्खियाँ किस तरह बनाती हैं
ต้มไข่นานแค่ไหน | ควรต้มไข่นานกี่นาที
""".splitlines()
]
