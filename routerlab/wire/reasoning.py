"""Reasoning that a model writes into its reply's text, ahead of the answer."""

import re

TAG = "think|thinking|thought|reasoning|seed:think"
# A block may be cut off before it closes, or be opened by the server's chat template.
TAGGED = re.compile(
    rf"(?:\s*[<\[◁]({TAG})[>\]▷].*?(?:[<\[◁]/\1[>\]▷]|\Z))+\s*|(?:(?!<think>).)*?</think>\s*",
    re.DOTALL | re.IGNORECASE,
)
# gpt-oss writes in channels, of which only "final" is for the user.
CHANNEL = re.compile(r"\s*(?:<\|start\|>assistant)?<\|channel\|>")
FINAL_CHANNEL = re.compile(
    r"<\|channel\|>final\s*(?:<\|constrain\|>\w+)?<\|message\|>(.*?)(?:<\|(?:return|end)\|>|\Z)",
    re.DOTALL,
)
# A server that drops special tokens leaves the channels' names glued to the text.
BARE_ANALYSIS = re.compile(r"\s*(?:assistant)?analysis(?=[A-Z]|.*assistantfinal)", re.DOTALL)
BARE_FINAL = "assistantfinal"


def without_reasoning(text: str) -> str:
    """Return a reply's answer: "" if the reply ends before its reasoning does.

    >>> without_reasoning("<think>Lyon? No.</think>Paris")
    'Paris'
    """
    if "<|channel|>final" in text or CHANNEL.match(text):
        return "".join(FINAL_CHANNEL.findall(text)[-1:])
    if BARE_ANALYSIS.match(text):
        return text.partition(BARE_FINAL)[2]
    tagged = TAGGED.match(text)
    return text[tagged.end() :] if tagged else text
