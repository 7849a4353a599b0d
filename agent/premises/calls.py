"""What rests on what in a crate, as far as Verus would count it towards a cycle."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from verus_agent.agent.premises.visibility import imports
from verus_agent.verus_adapter import vir
from verus_agent.verus_adapter.crate import Crate
from verus_agent.verus_adapter.program import Program


class Calls:
    """Functions and broadcast groups go by Verus's paths."""

    def __init__(self, crate: Crate, program: Program) -> None:
        self._users: dict[str, set[str]] = defaultdict(set)
        for user, used in (*_mentions(program), *_broadcasts(crate, program)):
            self._users[used].add(user)

    def resting_on(self, paths: Iterable[str]) -> set[str]:
        """The functions named, and all that come to one of them."""
        pending = list(paths)
        found = set(pending)
        for path in pending:
            new = self._users.get(path, set()) - found
            found |= new
            pending += new
        return found


def _mentions(program: Program) -> Iterator[tuple[str, str]]:
    """The log resolves a trait's method wherever the type is known. On a type parameter it closes no cycle."""
    for path in program.targets:
        yield from ((path, used) for used in vir.functions_in(program.functions[path].text) if used != path)


def _broadcasts(crate: Crate, program: Program) -> Iterator[tuple[str, str]]:
    """The log has neither a group's members nor a module's `broadcast use`. A name stands for all its bearers."""
    items = [item for source in crate.parsed for item in source.items if "broadcast" in item.modifiers]
    groups = {"::".join((crate.invocation.name, *i.scope.module, i.name)): i for i in items if i.kind == "group"}
    bearers, by_module = defaultdict(list), defaultdict(list)
    for path in groups:
        bearers[path.rpartition("::")[2]].append(path)
    for path, target in program.targets.items():
        by_module[target.function.scope.module].append(path)
        bearers[target.function.name] += [path] * ("broadcast" in target.function.modifiers)
    users = [([path], group.tokens[-1].inner) for path, group in groups.items()]
    users += [(by_module[item.scope.module], item.tokens[1:]) for item in items if item.kind == "use"]
    for paths, tokens in users:
        for written, name in imports(tokens):
            qualified = [path for path in bearers[name] if path.endswith("::" + "::".join(written[-2:]))]
            yield from ((path, used) for used in qualified or bearers[name] for path in paths)
