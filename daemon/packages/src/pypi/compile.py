"""Compiles the modules of a folder, or else of the standard library, on every core.

compileall's own workers need /dev/shm, which a sandbox without namespaces lacks.
Failures do not matter: packages ship templates and old examples that do not compile.
"""

import compileall
import os
import sys

NOT_FOR_SERVERS = {"site-packages", "dist-packages", "test", "tests", "idlelib", "lib2to3", "turtledemo"}

top, left_out = (sys.argv[1], set()) if sys.argv[1:] else (os.path.dirname(os.__file__), NOT_FOR_SERVERS)
files = []
for folder, inner, names in os.walk(top):
    inner[:] = [name for name in inner if name not in left_out and name != "__pycache__"]
    if os.access(folder, os.W_OK):
        files += [os.path.join(folder, name) for name in names if name.endswith(".py")]
workers = len(os.sched_getaffinity(0))
for worker in range(workers):
    if os.fork() == 0:
        for file in files[worker::workers]:
            compileall.compile_file(file, quiet=2)
        os._exit(0)
for _ in range(workers):
    os.wait()
