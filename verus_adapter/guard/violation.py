"""Why the guard refuses a change."""

from enum import Enum

from verus_agent.verus_adapter.syntax.source import Span


class Reason(Enum):
    ASSUMPTION = "assumes what it should prove"
    UNSOUND = "relies on a known soundness bug of Verus"
    ATTRIBUTE = "adds an attribute that changes what is verified"
    CONTRACT = "alters a contract"
    SPECIFICATION = "alters a spec function"
    CODE = "alters executable code"
    PROOF = "removes or alters existing proof text"
    CAPTURE = "gives an existing name a new meaning"
    ITEM = "adds or alters an item that is not a lemma"
    FORM = "is not an allowed form of proof text"
    TYPE = "alters the type of an existing variable"
    SYNTAX = "does not parse"


class Violation(Exception):
    def __init__(self, reason: Reason, span: Span, detail: str = "") -> None:
        super().__init__(f"the change {reason.value}{': ' if detail else ''}{detail}")
        self.reason = reason
        self.span = span
