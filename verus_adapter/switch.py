"""The uninterpreted function behind which a scratch copy hides each candidate."""

from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.edits import Edit, Piece

SWITCH = "verus_agent_switch"
_DECLARATION = f"\n::vstd::prelude::verus! {{ pub uninterp spec fn {SWITCH}(k: u32) -> bool; }}\n"


def declare_switch(crate: Crate) -> Edit:
    root = crate.sources[crate.root]
    return Edit.insert(root, len(root.text), Piece(_DECLARATION))
