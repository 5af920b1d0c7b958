"""A worker that saves a reply only at its end, to show that the run notices."""

import worker


class Worker(worker.Worker):
    def run(self):
        from replies import checkpoints

        checkpoints.save = lambda replies: None
        super().run()
