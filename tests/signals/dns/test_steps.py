import asyncio

from spamd.signals.dns.lookup import LookupFailed
from spamd.signals.dns.steps import run_steps


def run(steps, seconds=10):
    async def main():
        is_complete = await run_steps(steps, asyncio.get_running_loop().time() + seconds)
        await asyncio.sleep(0)
        return is_complete, len(asyncio.all_tasks())

    return asyncio.run(main())


async def step(notes, pauses=0, error=None):
    for _ in range(pauses):
        await asyncio.sleep(0.001)
        await asyncio.sleep(0)
    if error:
        raise error
    notes.append(pauses)


def test_steps_end_whether_or_not_they_wait():
    notes = []
    assert run([step(notes, pauses) for pauses in (3, 0, 1)]) == (True, 1)
    assert notes == [0, 1, 3]


def test_a_failure_costs_only_its_own_finding_and_only_a_bug_is_logged(caplog):
    notes = []
    failing = [step(notes, pauses, error) for pauses in (0, 1) for error in (LookupFailed, ZeroDivisionError)]
    assert (run([*failing, step(notes, 2)]), notes) == ((False, 1), [2])
    assert caplog.text.count("cannot check a sender") == 2


def test_a_step_can_catch_the_failure_that_it_waited_for():
    async def catching():
        try:
            await asyncio.gather(step([], 1, LookupFailed))
        except LookupFailed:
            await step(notes, 1)

    notes = []
    assert (run([catching()]), notes) == ((True, 1), [1])


def test_a_step_is_cancelled_at_the_deadline():
    async def hanging():
        try:
            await asyncio.Future()
        except asyncio.CancelledError:
            notes.append("cancelled")
            raise

    notes = []
    assert (run([hanging()], seconds=0), notes) == ((False, 1), ["cancelled"])
