"""The child process that `transfer.jobs` starts for an import from the page."""

import os
import pickle
import sys


def main() -> None:
    # People who are chatting come first.
    os.nice(10)
    from app import close_app, create_app
    from transfer import jobs

    job: jobs.Job = pickle.load(sys.stdin.buffer)
    app = create_app(job.settings, serving=False)
    try:
        with app.app_context():
            jobs.run(app, job)
    finally:
        close_app(app)


if __name__ == "__main__":
    main()
