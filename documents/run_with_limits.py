"""A program that runs another under limits which the operating system enforces, and at low priority.

python run_with_limits.py CPU_SECONDS MEMORY_BYTES PROGRAM [ARGUMENT...]
"""

import os
import resource
import runpy
import sys


def main(cpu_seconds: int, memory_bytes: int, command: list[str]) -> None:
    os.nice(10)
    # A core dump would be a copy of the user's file that nothing deletes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 1))
    # Only Linux can limit the memory that a process maps.
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
