import asyncio

from spamd.scan.backlog import MAX_BYTES, Backlog


def test_a_job_that_fails_is_logged_and_the_others_run_in_order(caplog):
    async def run():
        backlog, done, ended = Backlog(), [], asyncio.Event()
        backlog.add(0, done.append, 1)
        backlog.add(0, int, "no number")
        backlog.add(0, done.append, 2)
        backlog.add(0, ended.set)
        await ended.wait()
        return done

    assert asyncio.run(run()) == [1, 2]
    assert "cannot record a message" in caplog.text


def test_a_large_message_is_let_go_as_soon_as_its_reply_has_left():
    async def run():
        backlog, done = Backlog(), []
        backlog.add(MAX_BYTES, done.append, "books")
        done.append("reply")
        await asyncio.sleep(0)
        return done[:]

    assert asyncio.run(run()) == ["reply", "books"]
