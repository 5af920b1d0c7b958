"""Times jobs, and notes what they reach."""

import resource
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import mean, median

import psutil

#: How many times longer ten times the input may take: when the job is the same, and when it grows too.
FLAT, LINEAR = 2, 15


@dataclass
class Job:
    growth: int
    times: list[float] = field(default_factory=list)
    cpu_times: list[float] = field(default_factory=list)
    longest_wait: float = 0

    @property
    def milliseconds(self):
        return median(self.times)

    @property
    def cpu(self):
        """The mean, because the system counts it in ticks of 10 ms."""
        return mean(self.cpu_times)


class Stopwatch:
    def __init__(self, server, bystander):
        self._server, self._bystander = server, bystander
        self._is_running = False
        self.group = None
        #: By group and name.
        self.jobs = {}
        self.remarks = []
        #: What was used while a job was being timed; see `coverage`.
        self.reached = set()

    @contextmanager
    def timing(self, name, growth=FLAT, *, with_bystander=True):
        """Around one sample of a job."""
        job = self.jobs.setdefault((self.group, name), Job(growth))
        cpu_before = self._cpu_seconds()
        if with_bystander:
            self._bystander.start()
        self._is_running, began = True, time.perf_counter()
        yield
        job.times.append(1000 * (time.perf_counter() - began))
        self._is_running = False
        if with_bystander:
            job.longest_wait = max(job.longest_wait, 1000 * self._bystander.stop())
        job.cpu_times.append(1000 * max(self._cpu_seconds() - cpu_before, 0))

    def note(self, *thing):
        if self._is_running:
            self.reached.add(thing)

    def _cpu_seconds(self):
        workers = map(psutil.Process, self._server.worker_pids() if self._server.running else ())
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return sum(commands[:2]) + sum(sum(worker.cpu_times()[:4]) for worker in workers)
