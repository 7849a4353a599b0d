"""The uninterpreted function behind which a scratch copy hides each candidate."""

from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.edits import Edit, Piece

SWITCH = "verus_agent_switch"


def declare_switch(crate: Crate) -> Edit:
    root = crate.sources[crate.root]
    declaration = f"\n{crate.vstd}::prelude::verus! {{ pub uninterp spec fn {SWITCH}(k: u32) -> bool; }}\n"
    return Edit.insert(root, len(root.text), Piece(declaration))
