"""The run's worker, and two that are broken on purpose to show that the run notices."""

import worker


class Worker(worker.Worker):
    """The app's own, with one more tool."""

    def run(self):
        import tools
        from bench.faults.errand import Errand

        tools.BUILT_IN[Errand.declaration.name] = Errand
        self.damage()
        super().run()

    def damage(self):
        pass


class WithoutCheckpoints(Worker):
    """Saves text only at the end of a reply, or with a call."""

    def damage(self):
        from replies.checkpoints import Checkpoints

        Checkpoints.save = lambda self, replies: None


class WithoutSteps(Worker):
    """Forgets an answer's steps on Continue and Retry."""

    def damage(self):
        from parts import Text
        from replies import steps

        steps.closed = lambda parts: tuple(part for part in parts if isinstance(part, Text))
