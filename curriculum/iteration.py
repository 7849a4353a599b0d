"""Expert iteration: search with the latest model, and train the next from the first on all that was found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import trio

from verus_agent.agent.trace import Trace
from verus_agent.curriculum.attempt import Files, Job
from verus_agent.curriculum.imitation import WITNESS, imitating
from verus_agent.curriculum.learners import Learner, Pools
from verus_agent.curriculum.plan import Plan, Planned
from verus_agent.curriculum.pools import gathered
from verus_agent.curriculum.record import Arm, Result, Stage, Tally
from verus_agent.curriculum.workers import Workers
from verus_agent.verus_adapter.locate import Located
from verus_agent.verus_adapter.toolchain import Verus

_UNSENT = ("checkpoint.safetensors", "README.md")


@dataclass(frozen=True)
class Iteration:
    """Whatever the folder already has is not done again."""

    plan: Plan
    arm: Arm
    learner: Learner
    verus: Verus
    local: Workers
    cluster: Workers | None
    say: Callable[[str], None]

    async def run(self, rounds: int, test_every: int | None) -> None:
        arm, metrics = self.arm, self.arm.metrics
        for number in range(rounds + 1):
            planned = list(self.plan.round(number))
            if number:
                metrics.rounds[number] = await self._search(f"round {number}", arm.round(number), planned, number - 1)
                arm.save(metrics)
            elif self.learner.imitates and not arm.is_control:
                await self._search("bootstrap", arm.round(0), planned, None)
            await self._train(number)
            is_due = number == rounds or (test_every and number % test_every == 0)
            if is_due and self.plan.held_out and number not in metrics.tests:
                metrics.tests[number] = await self._search("test", arm.test(number), self.plan.test(), number)
                if number == max(metrics.tests) and not arm.is_control:
                    traces = map(Trace.load, arm.test(number).traces)
                    metrics.calibration = await trio.to_thread.run_sync(self.learner.judge, arm.model(number), traces)
                arm.save(metrics)

    @cached_property
    def _given(self) -> Pools:
        return gathered(self.plan)

    async def _train(self, after: int) -> None:
        arm, out = self.arm, self.arm.model(after)
        if arm.is_control or out.exists():
            return

        def train() -> None:
            history = [trace for number in range(1, after) for trace in arm.round(number).traces]
            found = {"human": arm.round(0).traces, "history": history, "fresh": arm.round(after).traces * bool(after)}
            pools, unfinished = replace(self._given, traces={**self._given.traces, **found}), out.with_suffix(".part")
            self.learner.train(pools, arm.model(0) if after else None, unfinished, trio.from_thread.check_cancelled)
            unfinished.rename(out)

        self.say(f"training model {after}")
        await trio.to_thread.run_sync(train)

    async def _search(self, title: str, stage: Stage, planned: Sequence[Planned], model: int | None) -> Tally:
        due = [attempt for attempt in planned if not stage.has(attempt.name)]
        paths = self.arm.model(model).iterdir() if due and model is not None and not self.arm.is_control else ()
        files = {path.name: path.read_bytes() for path in paths if path.name not in _UNSENT and path.name[0] != "."}
        solved = [result.outcome.solved for result in stage.results]

        async def search(attempt: Planned) -> None:
            workers = self.cluster if self.cluster and not attempt.task.cargo_target else self.local
            outcome, traces = await workers.run(partial(self._job, attempt, files, is_local=workers is self.local))
            names = [f"{attempt.name}-{number}.json.gz" for number in range(len(traces))]
            settings, task = attempt.settings, attempt.name if attempt.entry else str(attempt.task.root)
            result = Result(task, attempt.entry, settings.seed, settings.round_size, outcome, names)
            stage.add(attempt.name, result, list(traces.values()))
            solved.append(outcome.solved)
            fault = f"; {task}: {outcome.error}" if outcome.error else ""
            self.say(f"{title}: {len(solved)} of {len(planned)} searched, {sum(solved)} solved{fault}")

        async with trio.open_nursery() as nursery:
            for attempt in due:
                nursery.start_soon(search, attempt)
        return Tally.of(stage.results)

    def _job(self, attempt: Planned, model: Files, *, is_local: bool) -> Job:
        task, files = attempt.task, dict[str, bytes]()
        if not task.cargo_target:
            crate = task.read()
            files = {path.relative_to(crate.folder).as_posix(): text for path, text in crate.texts.items()}
            task = Located(crate.root.relative_to(crate.folder))
        flags = () if attempt.entry else self.plan.config.flags
        verus = str(self.verus.program) if is_local else None
        guiding = self.learner.guiding if model else None
        if attempt.witness:
            guiding, model = imitating, {WITNESS: attempt.witness.read_bytes()}
        return Job(task, files, flags, attempt.settings, self.plan.config.versions, verus, guiding, model)
