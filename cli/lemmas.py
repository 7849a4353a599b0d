"""`verus-agent lemmas`."""

from collections.abc import Sequence
from pathlib import Path

import click

from verus_agent.agent.premises.lemma import Lemma, lemma_of
from verus_agent.agent.premises.library import imported_lemmas, vstd_lemmas
from verus_agent.agent.premises.query import find
from verus_agent.cli.messages import plural, say
from verus_agent.verus_adapter.cargo import dependencies
from verus_agent.verus_adapter.install import present_verus
from verus_agent.verus_adapter.locate import Located, locate


async def run(query: str, path: Path | None, limit: int, verus: str | None) -> int:
    found = await search(query, await locate(path) if path else [], verus)
    for lemma in found[:limit]:
        say(described(lemma))
    say(plural(len(found), "lemma") + (f"; --limit {len(found)} shows all" if len(found) > limit else ""), err=True)
    return 0 if found else 1


async def search(query: str, located: Sequence[Located], verus: str | None) -> list[Lemma]:
    crates = [found.read() for found in located]
    own = [lemma for crate in crates for target in crate.targets if (lemma := lemma_of(target.function, "crate"))]
    imported = [d for found in located if found.cargo_target for d in await dependencies(found.cargo_target)]
    vstd = [] if any(crate.is_vstd for crate in crates) else vstd_lemmas(present_verus(verus, located))
    return find(query, [*own, *imported_lemmas(dict.fromkeys(imported)), *vstd])


def described(lemma: Lemma) -> str:
    lines = [click.style(lemma.path, bold=True), f"    proof {lemma.signature}"]
    for keyword, claims in (("requires", lemma.requires), ("ensures", lemma.ensures)):
        lines += [f"    {keyword}", *(f"        {claim}," for claim in claims)] if claims else []
    lines += ["    // trusted without proof"] * lemma.admitted
    return "\n".join(lines) + "\n"
