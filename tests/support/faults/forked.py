"""evalbot in a process of its own, forked from one that has done the imports."""

import multiprocessing
import os
import resource
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from evalbot.__main__ import main

_FORKING = multiprocessing.get_context("forkserver")
_FORKING.set_forkserver_preload(
    [
        *("tests.support.faults", "evalbot.commands.check", "evalbot.commands.run"),
        *("evalbot.sandbox.sandboxes", "evalbot.sandbox.docker.containers"),
        *("evalbot.replay.gateway.routes", "evalbot.sandbox.own_code.connections"),
    ]
)


class Forked(_FORKING.Process):
    def __init__(self, root, arguments, env, file_size):
        """A limit on the size of files stands for a full disk, and needs no root."""
        readers, writers = zip(*(_FORKING.Pipe(duplex=False) for _ in range(2)), strict=True)
        super().__init__(target=_run, args=(root, arguments, os.environ | env, file_size, writers))
        self.start()
        for writer in writers:
            writer.close()
        self._printed = [ThreadPoolExecutor(1).submit(_read, reader) for reader in readers]

    def communicate(self, timeout):
        printed = [text.result(timeout) for text in self._printed]
        self.join(timeout)
        return printed


def _read(reader):
    with reader, open(reader.fileno(), closefd=False) as file:
        return file.read()


def _run(root, arguments, environ, file_size, writers):
    for number, writer in enumerate(writers, 1):
        os.dup2(writer.fileno(), number)
    # The old ones remember what they were opened on.
    sys.stdout, sys.stderr = (os.fdopen(number, "w", closefd=False) for number in (1, 2))
    os.environ.clear()
    os.environ.update(environ)
    tempfile.tempdir = None
    if file_size is not None:
        # A cut-off bytecode file would outlast the run.
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))
    os.chdir(root)
    sys.argv = ["evalbot", *arguments]
    main()
