"""Which cases a command is about."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opmatrix.harness.casefile import conditions
from opmatrix.harness.casefile.files import WHOLE, locate, shipped_cases
from opmatrix.harness.casefile.loader import load_cases, refuse_duplicates
from opmatrix.harness.casefile.reader import parse_scalar
from opmatrix.harness.casefile.schema import TIERS
from opmatrix.harness.errors import SettingError, UserError, unknown
from opmatrix.harness.model.case import Case
from opmatrix.harness.ops import OPS


@dataclass(frozen=True)
class Selection:
    tier: str
    where: Sequence[dict[str, Any]]

    @classmethod
    def parse(cls, tier: str, where: Iterable[str]) -> "Selection":
        if tier.lower() not in TIERS:
            raise UserError(unknown("tier", tier, TIERS))
        return cls(tier.lower(), [_condition(text) for text in where])

    def load(self, path: Path, backends: Collection[str], local_ids: set[str]) -> list[Case]:
        """At least the selected cases of this path. One that is asked for by id may be in any entry."""
        if local_ids != {WHOLE}:
            return load_cases(path, backends)
        # A user's file is expanded in every tier, so that a mistake in it shows at once.
        tier = self.tier if path.resolve().is_relative_to(shipped_cases().resolve()) else TIERS[-1]
        return load_cases(path, backends, self.ops, tier)

    def cases(self, cases: Sequence[Case], local_ids: set[str]) -> list[Case]:
        """Cases that are asked for by id run whatever their tier."""
        tiers = TIERS[: TIERS.index(self.tier) + 1] if WHOLE in local_ids else ()
        return [case for case in cases if case.tier in tiers or not local_ids.isdisjoint(names_of(case))]

    @property
    def ops(self) -> set[str] | None:
        """A selected case has one of these ops, if the conditions say so. Other entries need not be expanded."""
        for wanted in (condition["op"] for condition in self.where if isinstance(condition.get("op"), list)):
            if (parts := {part for each in wanted for part in str(each).split("+")}) <= OPS.keys():
                return parts
        return None

    def unused(self, chosen: Sequence[tuple[Case, str]]) -> Iterator[str]:
        """Each KEY=VALUE that none of the chosen cases has on its backend."""
        for key, wanted in (pair for condition in self.where for pair in condition.items()):
            for value in wanted if isinstance(wanted, list) else ():
                # The whole list may be one value, such as a shape.
                alone, whole = Selection(self.tier, [{key: [value]}]), [list(wanted), tuple(wanted)]
                if not any(alone.admits(*each) or _values(key, *each)[0] in whole for each in chosen):
                    yield f"{key}={value}"

    def admits(self, case: Case, backend: str) -> bool:
        return all(conditions.holds(condition, case, _about(case, backend)) for condition in self.where)


def _about(case: Case, backend: str) -> dict[str, str]:
    return {"backend": backend, "expect": case.expect(backend)}


def _values(key: str, case: Case, backend: str) -> list[Any]:
    return conditions.values_of(key, case, _about(case, backend)) or [None]


def select_cases(arguments: Sequence[str], tier: str, where: Iterable[str] = (), backend: str = "") -> list[Case]:
    """The cases that paths and ids name, outside pytest."""
    selection, chosen = Selection.parse(tier, where), {}
    for path, local_ids in locate(arguments).items():
        cases = selection.load(path, [backend], local_ids)
        refuse_unknown_ids(cases, local_ids)
        for case in selection.cases(cases, local_ids):
            if selection.admits(case, backend) and (not backend or case.runs_on(backend)):
                chosen[case.path, case.id] = case
    refuse_duplicates(list(chosen.values()))
    return list(chosen.values())


def refuse_unknown_ids(cases: Sequence[Case], local_ids: set[str]) -> None:
    if asked := local_ids - {WHOLE}:
        names = {name for case in cases for name in names_of(case)}
        for missing in asked - names:
            raise UserError(unknown("id", missing, names))


def names_of(case: Case) -> tuple[str, str, str]:
    """The ids that select it."""
    return case.local_id, case.name, f"{case.name}.{case.variant}" if case.variant else case.name


def _condition(text: str) -> dict[str, Any]:
    key, equals, listed = text.partition("=")
    if not equals or not listed:
        raise UserError(f"--where takes KEY=VALUE or KEY!=VALUE, not {text!r}")
    key, negated = key.removesuffix("!").strip(), key.endswith("!")
    if key in conditions.RESULT_KEYS and key != "index":
        raise UserError(f"--where cannot select by {key}, which is known only after a run")
    try:
        wanted = conditions.checked(key, listed.split(",") if key in ("id", "case", "variant") else _parsed(listed))
    except SettingError as error:
        raise UserError(f"--where {text}: {error}") from None
    return {key: {"not": wanted} if negated else wanted}


def _parsed(listed: str) -> list[Any]:
    """A list of numbers is one value. It may be written as in a case file, [3, 64], or as in an id, 3x64."""
    as_in_ids = re.sub(r"\[([\d\s,]+)\]", lambda found: "x".join(re.findall(r"\d+", found[1])), listed)
    words = [word.strip() for word in as_in_ids.split(",")]
    return [word if re.fullmatch(r"\d+(x\d+)+", word) else parse_scalar(word) for word in words]


def parse_shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise UserError(f"--shard takes I/N, with I from 1 to N, not {text!r}")
    return int(index), int(count)


def in_shard(case: Case, shard: tuple[int, int]) -> bool:
    return case.twin_key % shard[1] == shard[0] - 1
