"""Programs that call evalbot, each in a process of its own."""

import asyncio
import signal
import subprocess
import sys
import textwrap
import time

import pytest

from tests.support.projects import one_step, returning

ASKING = {"kind": "llm", "prompt": "Hi"}


def start(repo, program):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(program)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=repo.root, text=True, **pipes)


def printed(repo, program):
    out, err = start(repo, program).communicate()
    assert err == ""
    return out.strip()


def test_importing_evalbot_imports_nothing_else(repo):
    program = "import sys; had = set(sys.modules); import evalbot; print(*set(sys.modules) - had)"
    assert printed(repo, program) == "evalbot"


def test_the_process_is_left_as_it_was_from_a_script_a_notebook_a_thread_and_a_task(repo, model):
    cases = "case_id,trigger.text\na," + "x" * 200_000
    one_step(repo, ASKING, [{"contains": "ok"}], server=model, cases="evals/w/c.csv")
    repo.write({"evals/w/c.csv": cases})
    program = """
        import asyncio, csv, gc, logging, os, signal, sys, threading, warnings
        from concurrent.futures import ThreadPoolExecutor
        import evalbot, evalbot.results

        def state():
            return {
                "handlers": [signal.getsignal(number) for number in signal.valid_signals()],
                "timers": [signal.getitimer(timer)[0] > 0 for timer in range(3)],
                "environment": dict(os.environ),
                "folder": os.getcwd(),
                "streams": (sys.stdin, sys.stdout, sys.stderr, sys.stdout.errors),
                "gc": (gc.get_threshold(), gc.get_freeze_count()),
                "limits": (csv.field_size_limit(), sys.getrecursionlimit()),
                "hooks": (list(logging.root.handlers), list(warnings.filters), list(sys.path)),
                "open": (threading.active_count(), len(os.listdir("/dev/fd"))),
            }

        async def notebook():
            return evalbot.run(cache=False)

        def in_a_thread():
            with ThreadPoolExecutor() as pool:
                return pool.submit(evalbot.run, cache=False).result()

        for number in (signal.SIGTERM, signal.SIGPROF):
            signal.signal(number, print)
        signal.setitimer(signal.ITIMER_PROF, 1000)
        os.environ["GIT_DIR"] = "elsewhere"
        before = state()
        for call in (
            lambda: evalbot.run(folder="evals"),
            lambda: asyncio.run(notebook()),
            in_a_thread,
            lambda: asyncio.run(evalbot.arun(cache=False)),
        ):
            print(call().gate, *(name for name, now in state().items() if now != before[name]))
    """
    assert printed(repo, program).split() == ["passed"] * 4
    assert len(model.requests) == 4


def test_an_endless_check_is_stopped_also_for_a_thread(repo):
    endless = {"schema": {"patternProperties": {"^(a|aa)+$": {}}}}
    one_step(repo, returning({"a" * 60 + "!": 1}), [endless])
    program = """
        import evalbot, threading
        threading.Thread(target=lambda: print(evalbot.run().evals[0].reason)).start()
    """
    assert printed(repo, program) == "the schema took more than 5 s"


def test_the_callers_modules_stand_in_for_none_of_evalbots(repo, model):
    one_step(repo, ASKING, [{"contains": "ok"}], server=model)
    # pydantic imports this one in the caller's process too.
    repo.write({"secrets.py": "KEY = 'mine'"})
    names = ("jinja2", "yaml", "brotli", "resource")
    repo.write({f"{name}.py": "raise SystemExit('imported')" for name in names})
    assert printed(repo, "import evalbot; print(evalbot.run().gate)") == "passed"


def test_a_report_that_the_caller_cannot_read_is_an_error_and_no_hang(repo, model):
    one_step(repo, ASKING, [{"contains": "ok"}], server=model)
    repo.write({"pydantic.py": "raise SystemExit('imported')"})
    _, err = start(repo, "import evalbot; evalbot.run()").communicate(timeout=100)
    assert "gave no result: imported" in err


SYNC = "evalbot.run(repeat=50)"
CANCELLED = """
async def main():
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, asyncio.current_task().cancel)
    await evalbot.arun(repeat=50)
asyncio.run(main())
"""
# The fork holds the pipes to evalbot's process until that has summed up its spending.
FORKED = """
import glob, os, time, warnings
def fork_and_die(*_):
    warnings.simplefilter("ignore")
    [book] = glob.glob(".evalbot/usage/*")
    unfinished = os.stat(book).st_ino
    if os.fork():
        os._exit(0)
    for _ in range(3000):
        if os.stat(book).st_ino != unfinished:
            break
        time.sleep(0.01)
    os._exit(0)
signal.signal(signal.SIGUSR1, fork_and_die)
evalbot.run(repeat=50)
"""


@pytest.mark.parametrize(
    ("call", "number", "raised"),
    [
        (SYNC, signal.SIGINT, "KeyboardInterrupt"),
        (CANCELLED, signal.SIGUSR1, "CancelledError"),
        (SYNC, signal.SIGKILL, ""),
        (FORKED, signal.SIGUSR1, ""),
    ],
    ids=["interrupted", "cancelled", "killed", "outlived by a fork"],
)
def test_the_spending_ends_with_the_call_and_is_booked(repo, model, call, number, raised):
    async def respond(request):
        while len(model.requests) > 1 and caller.returncode is None:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return "ok"

    model.respond = respond
    one_step(repo, ASKING, [{"contains": "ok"}], server=model, config={"concurrency": 1})
    caller = start(repo, f"import asyncio, evalbot, signal\n{call}")
    while len(model.requests) < 2:
        assert caller.poll() is None
        time.sleep(0.01)
    caller.send_signal(number)
    # evalbot's process has the same standard error, so this waits for that too.
    assert caller.communicate()[1].strip().endswith(raised)
    assert len(model.requests) == 2
    assert list(repo.root.glob(".evalbot/usage/*"))
