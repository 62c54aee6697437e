"""What a variant must show, with its arithmetic worked out."""

from msgspec import Struct

from repro.sizes import format_size

MARGIN_PERCENT = 10
"""Added to a peak budget, for rounding and for small tensors. A manifest may ask for less."""


class Bound(Struct, frozen=True, omit_defaults=True):
    """An inclusive range, open where an end is None."""

    min: int | None = None
    max: int | None = None

    def holds(self, value: int) -> bool:
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)

    def __str__(self) -> str:
        if self.min is None:
            return f"at most {self.max:,}"
        if self.max is None:
            return f"at least {self.min:,}"
        return f"{self.min:,}" if self.min == self.max else f"{self.min:,} to {self.max:,}"


class Budget(Struct, frozen=True):
    arithmetic: str
    arithmetic_bytes: int
    bytes: int
    """The most that the peak may be: the arithmetic and the margin."""
    margin_percent: int = MARGIN_PERCENT

    @classmethod
    def of(cls, arithmetic: str, value: int, margin_percent: int = MARGIN_PERCENT) -> Budget:
        return cls(arithmetic, value, value * (100 + margin_percent) // 100, margin_percent)


class Control(Struct, frozen=True):
    """Another variant, measured just before this one, whose peak this one must equal."""

    variant: str
    peak_bytes: int


class HolderExpectation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the holders that match must hold between them."""

    kind: tuple[str, ...] = ()
    op: tuple[str, ...] = ()
    layer: tuple[str, ...] = ()
    shape: tuple[Bound, ...] | None = None
    bytes: Bound

    def __str__(self) -> str:
        words = [" or ".join(each) for each in (self.kind, self.op, self.layer) if each]
        return ", ".join([*words, *([format_shape(self.shape)] if self.shape is not None else [])])


def format_shape(sides: tuple[Bound, ...]) -> str:
    return f"shape [{', '.join(str(side).replace(',', '') for side in sides)}]"


class Expectation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    outcome: tuple[str, ...]
    """Any one of these; so too for `cause`, `op` and `location`."""
    cause: tuple[str, ...] = ()
    op: tuple[str, ...] = ()
    location: tuple[str, ...] = ()
    shape: tuple[Bound, ...] | None = None
    chunks: tuple[int, ...] = ()
    refused: tuple[int, ...] = ()
    figures: dict[str, Bound] = {}
    """By the manifest's key, such as `requested_bytes`."""
    work: dict[str, Bound] = {}
    budget: Budget | None = None
    need: Budget | None = None
    """A budget for the need, as `budget` is for the peak."""
    required: Budget | None = None
    """A budget for the required bytes."""
    holders: tuple[HolderExpectation, ...] = ()
    control: Control | None = None

    def describe_vacuous_budget(self, pool_bytes: int) -> str | None:
        """A warning, if a run would fail for memory before it could break the budget."""
        budgets = (self.budget, self.need, self.required)
        least = min((budget.bytes for budget in budgets if budget), default=0)
        if least < pool_bytes or "cap_exceeded" in self.outcome:
            return None
        return (
            f"its budget of {format_size(least)} cannot fail in a pool of"
            f" {format_size(pool_bytes)}; lower `peak` or `margin_percent`, or raise `cap`"
        )
