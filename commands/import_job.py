"""The child process that `transfer.jobs` starts for an import from the page."""

import pickle
import sys

from app import close_app, create_app
from transfer import jobs


def main() -> None:
    job: jobs.Job = pickle.load(sys.stdin.buffer)
    app = create_app(job.settings, serving=False)
    try:
        with app.app_context():
            jobs.run(job)
    finally:
        close_app(app)


if __name__ == "__main__":
    main()
