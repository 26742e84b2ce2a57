"""Has Linux confine this process for good: Landlock for its files, and seccomp for the rest.

As a program, it takes `confine`'s arguments as JSON, and then becomes the command that follows.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os
import stat
import struct
import sys

_libc = ctypes.CDLL(None, use_errno=True)

# From linux/landlock.h. Asking for the right to truncate fails before Linux 6.2, as it should.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_ALL_RIGHTS = (1 << 15) - 1
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE

# From linux/prctl.h, capability.h, sched.h, seccomp.h and bpf_common.h.
_SET_SECCOMP, _SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2
_CAPABILITY_VERSION = 0x20080522
_CLONE_THREAD = 0x10000
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x50000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16

# Each architecture's column in the tables below, and its name in linux/audit.h.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_REFUSED: dict[str, tuple[int, int | None]] = {
    # The network, and local servers' sockets.
    "socket": (41, 198),
    # Other processes.
    "fork": (57, None),
    "vfork": (58, None),
    "tkill": (200, 130),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "setpriority": (141, 140),
    "unshare": (272, 97),
    # What the user's processes share without a file.
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semtimedop": (220, 192),
    "semctl": (66, 191),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
}
# Landlock does not guard these, and seccomp cannot see the path. They succeed without effect, so
# that copying a file within the scratch folder works.
_SKIPPED: dict[str, tuple[int, int | None]] = {
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "chown": (92, None),
    "lchown": (94, None),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
}
_CAPSET, _CLONE, _SOCKETPAIR = (126, 91), (56, 220), (53, 199)
_KILL, _TGKILL, _PRLIMIT = (62, 129), (234, 131), (302, 261)
# Calls from Linux 5.1 on, such as io_uring and clone3, seem absent, and libraries use older ones.
_FIRST_NEW_CALL = 424

Instruction = tuple[int, int, int, int]


def confine(readable: list[str], writable: list[str]) -> None:
    """Raises OSError where the kernel cannot do all of it."""
    machine = os.uname().machine
    if sys.platform != "linux" or machine not in _MACHINES or sys.maxsize < 2**32:
        raise OSError("only 64-bit Linux on x86 or Arm confines a process")
    column, architecture = _MACHINES[machine]
    _call(_libc.prctl, _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _restrict_files(readable, writable)
    # Root gives up its privileges.
    _call(_libc.syscall, _CAPSET[column], struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
    filter_calls(_filter(column, architecture))


def filter_calls(instructions: list[Instruction]) -> None:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    _call(_libc.prctl, _SET_SECCOMP, _MODE_FILTER, program, 0, 0)


def _restrict_files(readable: list[str], writable: list[str]) -> None:
    ruleset = _call(_libc.syscall, _CREATE_RULESET, struct.pack("Q", _ALL_RIGHTS), 8, 0)
    for paths, rights in ((readable, _EXECUTE | _READ_FILE | _READ_DIR), (writable, _ALL_RIGHTS)):
        for path in paths:
            try:
                fd = os.open(path, os.O_PATH)
            except OSError:
                continue
            allowed = rights if stat.S_ISDIR(os.fstat(fd).st_mode) else rights & _FILE_RIGHTS
            rule = struct.pack("=Qi", allowed, fd)
            _call(_libc.syscall, _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            os.close(fd)
    _call(_libc.syscall, _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _filter(column: int, architecture: int) -> list[Instruction]:
    """An instruction is its operation, how many to skip if true and if false, and an operand."""
    allow, refuse = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _FAIL_WITH | errno.EPERM)
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, architecture),
        refuse,
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _FIRST_NEW_CALL),
        (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS),
    ]
    for calls, answer in ((_REFUSED, refuse), (_SKIPPED, (_RETURN, 0, 0, _FAIL_WITH | 0))):
        for numbers in calls.values():
            if (number := numbers[column]) is not None:
                program += [(_IF_EQUAL, 0, 1, number), answer]
    # Allowed only where these bits of that argument have this value.
    for call, argument, bits, value in (
        (_CLONE, 0, _CLONE_THREAD, _CLONE_THREAD),
        # A pair of streams, as event loops use, cannot be aimed at anything else.
        (_SOCKETPAIR, 1, 0xF, 1),
        (_KILL, 0, 0xFFFFFFFF, os.getpid()),
        (_TGKILL, 0, 0xFFFFFFFF, os.getpid()),
        (_PRLIMIT, 0, 0xFFFFFFFF, 0),
    ):
        program += [
            (_IF_EQUAL, 0, 5, call[column]),
            (_LOAD, 0, 0, _ARGUMENTS + 8 * argument),
            (_AND, 0, 0, bits),
            (_IF_EQUAL, 0, 1, value),
            allow,
            refuse,
        ]
    return [*program, allow]


def _call(function: ctypes._NamedFuncPointer, *args: int | bytes) -> int:
    result: int = function(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


if __name__ == "__main__":
    confine(**json.loads(sys.argv[1]))
    if command := sys.argv[2:]:
        os.execv(command[0], command)
