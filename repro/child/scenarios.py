"""What the values that no kernel computed look like, in each run of a script on `sim`."""

from typing import NamedTuple


class Scenario(NamedTuple):
    name: str
    level: float = 0
    """Where its numbers lie. At zero, they are those of a healthy run."""
    fewest: bool = False
    """Masks and their kin select one element, and not all."""
    moves: bool = True
    """A graph's shape arithmetic moves to the host. Otherwise only XLA can work it out."""


HEALTHY = Scenario("healthy values")
FEWEST = Scenario("masks that select almost nothing", fewest=True)
UNMOVED = Scenario("shape arithmetic left to XLA", moves=False)
# From the most extreme to the mildest, for a script that takes an exp or a log of what it reads.
HIGH = (
    Scenario("very high values", 1e6),
    Scenario("high values", 30),
    Scenario("values near 1", 0.999),
)
LOW = (Scenario("very low values", -1e6), Scenario("values near 0", 1e-6))

current = HEALTHY
"""In the script's process, the one that is being run."""
