"""`verus-agent library`."""

import sys
from pathlib import Path

from verus_agent.agent.schemas.store import Library
from verus_agent.cli.messages import plural, say
from verus_agent.cli.runtime import VERIFIED
from verus_agent.verus_adapter.errors import ToolError


async def run(action: str, path: Path, library: Path | None) -> int:
    if not (library or path).exists():
        raise ToolError(f"{library or path} does not exist")
    store = Library(library) if library else Library.of_project(path)
    if action == "clear":
        say(f"removed {plural(store.clear(), 'schema')} from {store.path}")
        return VERIFIED
    schemas = store.schemas()
    if action == "export":
        texts = (schema.text.expandtabs(4) for schema in schemas)
        sys.stdout.buffer.write("\n\n".join(["verus! {", *texts, "} // verus!\n"]).encode())
    for schema in schemas if action == "list" else ():
        lemma = schema.lemma
        statement = " ==> ".join(filter(None, (", ".join(lemma.requires), ", ".join(lemma.ensures))))
        say(f"{lemma.name}  (from {schema.function})\n    {statement}")
    say(f"{plural(len(schemas), 'schema')} in {store.path}", err=True)
    return VERIFIED
