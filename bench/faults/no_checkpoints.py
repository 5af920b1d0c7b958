"""A worker that saves a reply only at its end, to show that the run notices."""

import worker


class Worker(worker.Worker):
    def run(self):
        from replies.checkpoints import Checkpoints

        Checkpoints.save = lambda self, replies: None
        super().run()
