"""The axes along which a node falls into independent parts. A large case repeats its data along them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Independent:
    """One axis of a problem, such as its samples, heads or columns, and where each port has it.

    Ports that are absent, lack that axis or have size 1 on it are passed over, and aliases are followed. The entry
    counts only if every output has the axis, so that one list serves all of an op's directions.
    Where the sizes differ, as with grouped heads, each part has a run of consecutive indices.
    """

    axes: Mapping[str, int]  # by port; a negative axis counts from the end
    counted_by: str = ""  # the attribute that holds the number of parts, if one does
    # A sliding window: each port's indices for one step, and how many steps from either end the border is felt.
    steps: Mapping[str, int] = field(default_factory=dict)
    border: int = 0


def each_of(axes: Iterable[int], ports: Iterable[str]) -> list[Independent]:
    """For axes that all these ports have in the same place."""
    names = list(ports)
    return [Independent(dict.fromkeys(names, axis)) for axis in axes]
