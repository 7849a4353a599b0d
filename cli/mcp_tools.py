"""The tools that `verus-agent mcp` serves. Each holds one call's arguments, and its docstring is for the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar

import trio
from msgspec import Meta, Struct

from verus_agent.verus_adapter.errors import ToolError

if TYPE_CHECKING:
    from verus_agent.cli.request import Request
    from verus_agent.verus_adapter.confinement import Folder

_PATH = "A .rs file, or a crate's or workspace's folder, from the server's folder."
_Flags = Annotated[tuple[str, ...], Meta(description="Verus flags that name no file, such as --rlimit 20 or --cfg x.")]


@dataclass(frozen=True)
class Context:
    """What the person who started the server chose, and where one call's progress goes."""

    folder: Folder
    verus: str | None
    jobs: int
    flags: Sequence[str]
    say: Callable[[str], None]
    end: float  # on trio's clock

    def with_flags(self, asked: Sequence[str]) -> tuple[str, ...]:
        from verus_agent.verus_adapter.flags import merged, not_plain

        if flag := not_plain(asked):
            raise ToolError(f"the Verus flag `{flag}` is not allowed here, since it may name a file or a program")
        return merged(asked, self.flags)

    async def request(self, name: str, asked: Sequence[str]) -> Request:
        from verus_agent.cli.request import Request
        from verus_agent.verus_adapter.install import present_verus

        path, flags = self.folder.path(name), self.with_flags(asked)
        return Request(
            path,
            verus=str(present_verus(self.verus, await self.folder.crates(path)).program),
            deadline=max(self.end - trio.current_time(), 1e-3),
            jobs=self.jobs,
            flags=flags,
            progress=lambda event: self.say(event.doing) if event.doing and not event.function else None,
        )


class Tool(Struct, kw_only=True, forbid_unknown_fields=True):
    writes: ClassVar[bool] = False
    seconds: Annotated[
        float, Meta(gt=0, le=86400, description="The time for the whole call. Keep it below your own limit for a tool.")
    ] = 45

    async def run(self, context: Context) -> list[str]:
        raise NotImplementedError


class Prove(Tool):
    """Finds missing Verus proofs in seconds: loop invariants, decreases clauses, assertions and lemma calls. Call it
    before writing any proof by hand, and again after editing code or contracts. It writes only proof text, and only
    what Verus has verified. For each function that it cannot prove, it gives Verus's error, the invariants that hold
    and the goals that are left, so that you need supply only those. It cannot mend a wrong contract."""

    writes: ClassVar[bool] = True
    path: Annotated[str, Meta(description=_PATH)] = "."
    functions: Annotated[tuple[str, ...], Meta(description="Search only these, such as push or Stack::push.")] = ()
    write: Annotated[bool, Meta(description="False returns the patch and changes no file.")] = True
    fill: Annotated[bool, Meta(description="Also replace each admit() and assume(false) with a proof.")] = False
    repair: Annotated[bool, Meta(description="Also change or remove existing proof text that fails.")] = False
    keep_partial: Annotated[bool, Meta(description="Write each failed search's draft, with failing asserts.")] = False
    timeout: Annotated[float | None, Meta(description="Seconds for each function, usually 30.")] = None
    flags: _Flags = ()

    async def run(self, context: Context) -> list[str]:
        from verus_agent.cli.call import Call
        from verus_agent.cli.outcome import describe, summary
        from verus_agent.cli.patches import patch
        from verus_agent.cli.prove import compile_errors
        from verus_agent.verus_adapter.survey import CompileError

        request = replace(
            await context.request(self.path, self.flags),
            functions=self.functions,
            write=self.write,
            fill=self.fill,
            repair=self.repair,
            timeout=self.timeout,
            keep_partial=self.keep_partial,
        )
        result, texts = await (call := Call(request)).run(), list[str]()
        for report in call.reports:
            if not report.compiles:
                return [*texts, compile_errors(CompileError(report.elsewhere), report.crate, advises=not self.repair)]
            texts += [*describe(report, repaired=self.repair), patch(report).decode(errors="replace")]
        return [*texts, summary(call.reports, result.seconds, written=self.write)]


class Shrink(Tool):
    """Removes the asserts, lemma calls and invariants that a verified crate does not need. It keeps what makes a proof
    cheap or stable, and Verus verifies the result. Call it once everything verifies, to tidy your proofs."""

    writes: ClassVar[bool] = True
    path: Annotated[str, Meta(description=_PATH)] = "."
    functions: Annotated[tuple[str, ...], Meta(description="Shrink only these, such as push or Stack::push.")] = ()
    write: Annotated[bool, Meta(description="False returns the patch and changes no file.")] = False
    flags: _Flags = ()

    async def run(self, context: Context) -> list[str]:
        from verus_agent.cli.patches import patch
        from verus_agent.cli.shrink import Shrinking

        request = replace(await context.request(self.path, self.flags), functions=self.functions, write=self.write)
        await (call := Shrinking(request)).run()
        return [*call.texts, *(patch(report).decode(errors="replace") for report in call.reports), call.summary]


class Lemmas(Tool):
    """Searches the lemmas of vstd, and of a crate and its dependencies if `path` is given. Returns each lemma's path,
    signature and contract. Use it in place of guessing a lemma's name."""

    query: Annotated[
        str,
        Meta(description="Words, such as `seq push contains`, or a pattern for the conclusion, such as `_ * _ <= _`."),
    ]
    path: Annotated[str | None, Meta(description=_PATH)] = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 8

    async def run(self, context: Context) -> list[str]:
        from verus_agent.cli.lemmas import described, search
        from verus_agent.cli.messages import plural

        crates = await context.folder.crates(context.folder.path(self.path)) if self.path else []
        found = await search(self.query, crates, context.verus)
        return [*map(described, found[: self.limit]), f"{len(found[: self.limit])} of {plural(len(found), 'lemma')}"]


class Audit(Tool):
    """Checks that all that has changed in git since a commit is honest proof text, and that Verus verifies it. Lists
    each contract, executable line and piece of trust (assume, admit, external_body, axioms) that changed. Call it
    before you report a proof as done."""

    since: Annotated[str, Meta(description="A commit or branch. The default audits the uncommitted changes.")] = "HEAD"
    path: Annotated[str, Meta(description="Audit only the changes to this file or below this folder.")] = "."
    repair: Annotated[bool, Meta(description="Also allow proof text to change or go. Lost asserts are listed.")] = False
    flags: _Flags = ()

    async def run(self, context: Context) -> list[str]:
        from verus_agent.cli.audit import describe
        from verus_agent.cli.revision import revision_since
        from verus_agent.verus_adapter.budget import Jobs
        from verus_agent.verus_adapter.since import audit_revision

        folder, flags = context.folder, context.with_flags(self.flags)
        revision = await revision_since(self.since, folder.path(self.path), folder.path)
        for located in revision.crates:
            await folder.admit(located)
        return list(
            describe(await audit_revision(revision, context.verus, flags, Jobs(context.jobs), repair=self.repair))
        )


TOOLS: dict[str, type[Tool]] = {"prove": Prove, "shrink": Shrink, "lemmas": Lemmas, "audit": Audit}
