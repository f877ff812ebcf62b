"""A break-even price in words."""

from collections.abc import Callable

from fleetplan.plans.words import listed, money
from fleetplan.questions.break_even import BreakEvenPrice
from fleetplan.reports.formats import unit_price
from fleetplan.reports.phrases import PRICE_UNITS

FOUND_DIGITS = 3  # significant ones; the search stops within 0.2% of the cost
RANGE_DIGITS = 2
LEAST_WITHOUT_CENTS = 1000


def break_even_words(found: BreakEvenPrice, currency: str) -> str:
    if found.price_factor_range:
        return _range_words(found, currency, *found.price_factor_range)
    if not (factor := found.price_factor):
        return f"No price was found at which {found.option} matches {found.against}."
    alike = _prices(found, currency, lambda stated: _rounded(stated * factor, FOUND_DIGITS))
    words = (
        f"Like for like, {found.option} matches {found.against} at {alike}, {1 - factor:.0%} less."
    )
    if (planned := found.price_factor_as_planned) is None:
        return f"{words} As planned, no price was found that does."
    prices = listed([_rounded(price.stated * planned, FOUND_DIGITS) for price in found.prices])
    return words if planned == factor else f"{words} As planned, it does at {prices}."


def _range_words(
    found: BreakEvenPrice, currency: str, low: float | None, high: float | None
) -> str:
    def between(stated: float) -> str:
        least, most = (factor and _rounded(stated * factor, RANGE_DIGITS) for factor in (low, high))
        return " to ".join(end for end in (least, most) if end)

    words = f"The price at which {found.option} matches {found.against} is undecided"
    if not (low or high):
        return f"{words}."
    bound = "" if low and high else "at least " if low else "at most "
    return f"{words}: {bound}{_prices(found, currency, between)}."


def _prices(found: BreakEvenPrice, currency: str, amount: Callable[[float], str]) -> str:
    """Each offer is named, unless the option is named for it."""
    is_plain = [price.offer for price in found.prices] in ([found.option], ["rent"])
    prices = []
    for price in found.prices:
        offer = "" if is_plain else f" for {price.offer}"
        now = f"(now {_amount(price.stated)})"
        prices.append(f"{amount(price.stated)} {PRICE_UNITS[price.key]}{offer} {now}")
    return f"{currency} {listed(prices)}"


def _rounded(price: float, digits: int) -> str:
    return _amount(float(f"{price:.{digits}g}"))


def _amount(price: float) -> str:
    return money(price) if price >= LEAST_WITHOUT_CENTS else unit_price(price)
