"""The inside of a worker process: take a job, answer it, take the next."""

import ctypes
import gc
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any, BinaryIO, NoReturn

from trtguard.core.errors import UsageError

_PR_SET_PDEATHSIG = 1


def serve() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and ends us.
    _confine()
    gc.set_threshold(50_000)  # At the default, collecting takes a tenth of the start-up.
    # Libraries print, and must not do so into the channel.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    def reply(message: object) -> None:
        pickle.dump(message, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()

    from trtguard.scan.run.workers.examiner import Examiner

    examiner = None
    while True:
        start, job = inbox.get()
        try:
            if start is not None:
                folder, setup = start
                os.chdir(folder)
                examiner = Examiner(setup)
            reply(job.run(examiner, reply))
        except UsageError as error:
            reply(error)


def _listen(requests: BinaryIO, inbox: queue.SimpleQueue[Any]) -> None:
    """The channel closes however the parent dies, and this worker then goes too."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _confine() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold the data.
    if sys.platform == "linux":
        # Native code that hangs can keep the listening thread from ever running.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
