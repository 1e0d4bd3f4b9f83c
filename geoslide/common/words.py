"""Quantities as people read them."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def area(m2: float) -> str:
    return f"{m2 / 1e6:,.2f} km²" if m2 >= 1e5 else f"{m2:,.0f} m²"


def distance(metres: float) -> str:
    if metres < 1000:
        return f"{metres:,.0f} m"
    return f"{metres / 1000:,.3g} km" if metres < 1e5 else f"{metres / 1000:,.0f} km"
