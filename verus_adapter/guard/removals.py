"""The allow-list of removals: a placeholder, and the wrapper that held nothing else."""

from collections.abc import Collection
from pathlib import Path

from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.cutting import among, cuts
from verus_agent.verus_adapter.edits import Edit, Patch
from verus_agent.verus_adapter.guard.violation import Reason, Violation
from verus_agent.verus_adapter.placeholders import placeholders_in, removable_groups
from verus_agent.verus_adapter.syntax.source import Span


def without_placeholders(crate: Crate, spans: Collection[Span]) -> dict[Path, bytes]:
    """The files that change. Comments stay. Raises `Violation` unless the spans are whole removable groups."""
    edits, allowed = list[Edit](), set[Span]()
    for target in filter(None, dict.fromkeys(map(crate.target_at, spans))):
        groups = removable_groups(placeholders_in(target))
        going = [found for group in groups if all(found.span in spans for found in group) for found in group]
        allowed.update(found.span for found in going)
        edits += cuts(target, among(found.around[-1] for found in going))
    for span in sorted(set(spans) - allowed):
        raise Violation(Reason.PROOF, span, "it is no placeholder, or one that stays would hide what it stood for")
    return Patch(crate.sources, edits).texts
