"""Reads `--log smt` into queries whose obligations and switches are plain booleans."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from verus_agent.verus_adapter.diagnostics import Kind, classify
from verus_agent.verus_adapter.switch import SWITCH
from verus_agent.verus_adapter.syntax.source import Span

_HEADER = re.compile(r"^;; [\w-]+ \S+\n;; (.+?):(\d+):(\d+): \d+:\d+ .*\n", re.M)
_COMMENT = re.compile(r"^;;.*\n|^\n", re.M)
_SWITCH = re.compile(rf"\(\s*[^\s()]*{SWITCH}\.\?\s+\(\s*I\s+(\d+)\s*\)\s*\)")  # a line may break after any bracket
_DECLARED = re.compile(r";; (.*)\n\s*\(declare-const %%location_label%%(\d+) ")
_STRUCTURE = re.compile(r"\(\s*=>\s+%%(switch%%|location_label%%)(\d+)|[()]")
_JOIN = re.compile(r"\(\s*=>\s+\(\s*not\s+%%switch%%(\d+)\s*\)\s+(%%switch_label%%\d+)")
_INVARIANTS = (Kind.INVARIANT_ON_ENTRY, Kind.INVARIANT_AT_END, Kind.INVARIANT_AT_JUMP)


@dataclass(frozen=True)
class Obligation:
    label: str
    kind: Kind
    switch: int | None  # of the step that brought it; None for the program's own


@dataclass(frozen=True, eq=False)
class Query:
    span: Span  # of the function, loop or separately proved assertion
    context: tuple[str, ...]  # what the solver was told before
    raw: str
    incremental: bool
    rlimit: int

    @cached_property
    def _body(self) -> str:
        return _SWITCH.sub(r"%%switch%%\1", re.sub(r"\(get-info [^)]*\)|(?<=\n) +", "", self.raw))

    @cached_property
    def switches(self) -> frozenset[int]:
        return frozenset(map(int, re.findall(r"%%switch%%(\d+)", self._body)))

    @cached_property
    def joins(self) -> dict[int, str]:
        """For each switched statement, the boolean by which Verus leads both its branches to what follows."""
        return {int(number): label for number, label in _JOIN.findall(self._body)}

    @property
    def text(self) -> str:
        return "".join(f"(declare-const {switch_name(k)} Bool)\n" for k in sorted(self.switches)) + self._body

    @cached_property
    def obligations(self) -> list[Obligation]:
        """A statement's obligations stand under its switch; a clause's switch stands under its obligation."""
        kinds = {int(number): classify(message) for message, number in _DECLARED.findall(self._body)}
        owners: dict[int, int] = {}
        open_forms: list[tuple[int | None, int | None]] = [(None, None)]  # the switch and the label in force
        for match in _STRUCTURE.finditer(re.sub(r";;.*", "", self._body)):
            switch, label = open_forms[-1]
            if match[0] == ")":
                open_forms.pop()
                continue
            if match[1] == "switch%%":
                switch = int(match[2])
                if label is not None and kinds[label] in _INVARIANTS:
                    owners.setdefault(label, switch)
            elif match[1]:
                label = int(match[2])
                if switch is not None:
                    owners[label] = switch
            open_forms.append((switch, label))
        return [Obligation(f"%%location_label%%{n}", kind, owners.get(n)) for n, kind in kinds.items()]


def switch_name(number: int) -> str:
    return f"%%switch%%{number}"


def parse_log(log: str, locate: Callable[[str, int, int], Span | None]) -> Iterator[Query]:
    context: tuple[str, ...] = ()
    done, span = 0, None
    while (check := log.find("(check-sat)", done)) >= 0:
        header = [None, *_HEADER.finditer(log, done, check)][-1]
        push = log.rfind("\n(push)\n", done, check)
        incremental = push >= 0
        start = push + len("\n(push)\n") if incremental else done
        limit = log.rindex("(set-option :rlimit", start, check)
        if incremental and (told := _COMMENT.sub("", log[done : push + 1])):
            context = (*context, sys.intern(told))
        if header:
            span = locate(header[1], int(header[2]), int(header[3]))
        if span:
            yield Query(span, context, log[start:limit], incremental, int(log[limit:check].split()[2][:-1]))
        done = log.index("\n(pop)\n", check) + len("\n(pop)\n") if incremental else len(log)
