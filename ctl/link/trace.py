"""Writes resident.ld anew: trace.py PROGRAM MAP WORKLOAD...

It runs the workload, and notes each function that the daemon, a bridge or a sandbox enters, by a
breakpoint that is removed at its first hit. For x86_64 and lld's map. Only root may trace an init.
"""

import ctypes
import os
import re
import signal
import sys
from bisect import bisect
from pathlib import Path

PROGRAM, MAP, *WORKLOAD = sys.argv[1:]
RESIDENT_VERBS = (b"daemon", b"connect", b"__sandbox")
BREAKPOINT = 0xCC
# From <sys/ptrace.h> and <sys/user.h>.
TRACEME, PEEKUSER, POKEUSER, CONT, SETOPTIONS = 0, 3, 6, 7, 0x4200
FOLLOW_FORKS_AND_EXECS, EVENT_EXEC, WAIT_FOR_THREADS, INSTRUCTION_POINTER = 0x1E, 4, 0x40000000, 128

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long

# Each function has a section of its own, by its offset in memory.
SECTION = r"(?m)^ *(\w+) +\w+ +[1-9a-f]\w* +\d+ +\S+:\((\.text\S*\._\S+)\)$"
sections = {int(offset, 16): name for offset, name in re.findall(SECTION, Path(MAP).read_text())}
first_bytes: dict[int, int] = {}
entered: set[int] = set()


def base_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/maps").read_text().partition("-")[0], 16)


def is_resident(pid: int) -> bool:
    verb = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[1]
    return verb in RESIDENT_VERBS and os.path.samefile(f"/proc/{pid}/exe", PROGRAM)


def set_breakpoints(pid: int) -> None:
    start = min(sections)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        code = bytearray(os.pread(memory.fileno(), max(sections) + 1 - start, base_of(pid) + start))
        for offset in sections.keys() - entered:
            first_bytes[offset], code[offset - start] = code[offset - start], BREAKPOINT
        os.pwrite(memory.fileno(), code, base_of(pid) + start)


def note_hit(pid: int) -> None:
    address = ptrace(PEEKUSER, pid, INSTRUCTION_POINTER, 0) - 1
    entered.add(offset := address - base_of(pid))
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), bytes([first_bytes[offset]]), address)
    ptrace(POKEUSER, pid, INSTRUCTION_POINTER, address)


def trace() -> None:
    if (workload := os.fork()) == 0:
        ptrace(TRACEME, 0, 0, 0)
        os.execvp(WORKLOAD[0], WORKLOAD)
    os.waitpid(workload, 0)
    ptrace(SETOPTIONS, workload, 0, FOLLOW_FORKS_AND_EXECS)
    ptrace(CONT, workload, 0, 0)
    while True:
        pid, status = os.waitpid(-1, WAIT_FOR_THREADS)
        if not os.WIFSTOPPED(status):
            if pid != workload:
                continue
            return sys.exit("the workload failed") if status else None
        event, stop = status >> 16, os.WSTOPSIG(status)
        try:
            if event == EVENT_EXEC and is_resident(pid):
                set_breakpoints(pid)
            elif not event and stop == signal.SIGTRAP:
                note_hit(pid)
        except (OSError, ValueError, KeyError):
            pass  # It has been killed meanwhile.
        ptrace(CONT, pid, 0, 0 if stop in (signal.SIGTRAP, signal.SIGSTOP) else stop)


def without_hashes(section: str) -> str:
    """They change with every compiler and dependency, and back references with them."""
    return re.sub(r"(Cs|B)[0-9a-zA-Z]*_", r"\1*_", section)


def patterns() -> set[str]:
    """For each function that was entered, the shortest start of its name that no other function shares."""
    others = sorted(without_hashes(sections[offset]) for offset in sections.keys() - entered)
    found = set()
    for name in (without_hashes(sections[offset]) for offset in entered):
        place = bisect(others, name)
        shared = max(len(os.path.commonprefix([name, other])) for other in others[max(place - 1, 0):place + 1])
        # To the end of a word, so that it can be read.
        found.add(name[:shared + 1] + re.split(r"[^a-z_]", name[shared + 1:])[0] + "*")
    return found


trace()
if not entered:
    sys.exit("no function was seen")
lines = "\n".join(sorted(patterns()))
Path(__file__).with_name("resident.ld").write_text(
    f"/* Written by ctl/link/order. */\nSECTIONS {{ .text.resident : {{ *(\n{lines}\n) }} }} INSERT BEFORE .text;\n")
