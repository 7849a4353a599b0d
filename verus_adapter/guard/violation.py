"""Why the guard refuses a change."""

from enum import Enum

from ..syntax.source import Span


class Reason(Enum):
    ASSUMPTION = "assumes what it should prove"
    UNSOUND = "relies on a known soundness bug of Verus"
    ATTRIBUTE = "adds an attribute that changes what is verified"
    CONTRACT = "changes a contract"
    SPECIFICATION = "changes a spec function"
    CODE = "changes executable code"
    PROOF = "removes or changes existing proof text"
    CAPTURE = "gives an existing name a new meaning"
    ITEM = "adds or changes an item that is not a lemma"
    FORM = "is not an allowed form of proof text"
    TYPE = "changes the type of an existing variable"
    SYNTAX = "does not parse"


class Violation(Exception):
    def __init__(self, reason: Reason, span: Span, detail: str = "") -> None:
        super().__init__(f"the change {reason.value}{': ' if detail else ''}{detail}")
        self.reason = reason
        self.span = span
