"""The listed cards. docs/cards.md has the sources of their sizes."""

from msgspec import Struct

from repro.sizes import GIB, MIB


class Card(Struct, frozen=True):
    name: str
    memory_bytes: int
    """The total that CUDA reports, which is less than the size on the box."""
    capability: tuple[int, int]
    multiprocessors: int
    context_bytes: int = 300 * MIB
    """What a process holds before it has a pool. It varies with the driver, so this is a model."""


CARDS = (
    # TensorFlow's limits in the reports are fractions of these three totals.
    Card("GTX 745", 4_238_082_048, (5, 0), 3, 50 * MIB),
    Card("GTX 1070 Ti", 8_512_602_112, (6, 1), 19),
    Card("P100", 17_071_734_784, (6, 0), 56, 291 * MIB),
    Card("Tegra X1", 3956 * MIB, (5, 3), 1),
    Card("GTX 1060", 6078 * MIB, (6, 1), 10),
    Card("GTX 1080", 8114 * MIB, (6, 1), 20),
    Card("GTX 1080 Ti", 11178 * MIB, (6, 1), 28),
    Card("Titan Xp", 12196 * MIB, (6, 1), 30),
    Card("V100", 16160 * MIB, (7, 0), 80),
    Card("V100 32GB", 32510 * MIB, (7, 0), 80),
    Card("T4", 15109 * MIB, (7, 5), 40),
    Card("RTX 2080 Ti", 11019 * MIB, (7, 5), 68),
    Card("Quadro RTX 8000", 48601 * MIB, (7, 5), 72),
    Card("RTX 3060", 12044 * MIB, (8, 6), 28),
    Card("RTX 3060 Ti", 7972 * MIB, (8, 6), 38),
    Card("RTX 3070", 7817 * MIB, (8, 6), 46),
    Card("RTX 3080", 10018 * MIB, (8, 6), 68),
    Card("RTX 3090", 24268 * MIB, (8, 6), 82),
    Card("RTX A5000", 24114 * MIB, (8, 6), 64),
    Card("RTX A6000", 48676 * MIB, (8, 6), 84),
    Card("A10", 22515 * MIB, (8, 6), 72),
    Card("A10G", 22731 * MIB, (8, 6), 80),
    Card("A40", 45416 * MIB, (8, 6), 84),
    Card("A100", 40536 * MIB, (8, 0), 108),
    Card("A100 80GB", 81251 * MIB, (8, 0), 108),
    Card("L4", 22491 * MIB, (8, 9), 58),
    Card("L40S", 45373 * MIB, (8, 9), 142),
    Card("RTX 4060", 7782 * MIB, (8, 9), 24),
    Card("RTX 4070", 11903 * MIB, (8, 9), 46),
    Card("RTX 4080", 16049 * MIB, (8, 9), 76),
    Card("RTX 4090", 24217 * MIB, (8, 9), 128),
    Card("RTX 6000 Ada", 48622 * MIB, (8, 9), 142),
    Card("H100", 81008 * MIB, (9, 0), 132),
    Card("H200", 143156 * MIB, (9, 0), 132),
    Card("RTX 5060 Ti 16GB", 15848 * MIB, (12, 0), 36),
    Card("RTX 5090", 32120 * MIB, (12, 0), 170),
)


def create_card_for_cap(cap_bytes: int) -> Card:
    """A card with room for the cap, of the newest kind that every release has kernels for."""
    return Card("Generic", max(16 * GIB, cap_bytes + 2 * GIB), (7, 0), 80)


# What TensorFlow's MinSystemMemory leaves to the CUDA libraries, from each major capability on.
_LEFT_FREE_MIB = {0: 500, 7: 1050, 8: 1536, 9: 1800}
_LEFT_FREE_UNDER_2_GIB = 225 * MIB


def compute_default_pool(card: Card) -> int:
    """What TensorFlow 2 takes of an idle card when it is given no limit."""
    free = card.memory_bytes - card.context_bytes
    if free < 2 * GIB:
        return free - _LEFT_FREE_UNDER_2_GIB
    tier = max(major for major in _LEFT_FREE_MIB if major <= card.capability[0])
    return free - _LEFT_FREE_MIB[tier] * MIB
