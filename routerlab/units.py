"""Amounts of money and time, as people read them."""

import numpy as np

SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}


def money(amount: float, currency: str = "USD") -> str:
    """Write an amount to three significant digits.

    >>> money(0.00123), money(-1234, "EUR"), money(2.5, "CHF")
    ('$0.00123', '-€1,230', 'CHF 2.50')
    """
    digits = np.format_float_positional(abs(amount), 3, fractional=False, trim="-")
    whole, point, fraction = digits.partition(".")
    sign, symbol = "-" if amount < 0 else "", SYMBOLS.get(currency, f"{currency} ")
    return f"{sign}{symbol}{int(whole):,}{point}{fraction.ljust(2 * len(point), '0')}"


def duration(seconds: float) -> str:
    """Write a time roughly, in the largest unit of which it holds two.

    >>> duration(0.2), duration(200), duration(10_000)
    ('1 second', '3 minutes', '3 hours')
    """
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return "1 second"
