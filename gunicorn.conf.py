"""gunicorn's settings, for `forgetmenot serve` and for `gunicorn wsgi:app` in a checkout.

Override one with the environment, as in GUNICORN_CMD_ARGS="--graceful-timeout 300".
"""

import resource

wsgi_app = "wsgi:app"
worker_class = "worker.Worker"
# The worker prints the address and the setup link, which tells the app not to.
raw_env = ["FORGETMENOT_ANNOUNCED=1"]
control_socket_disable = True

worker_connections = 4000
keepalive = 5
# A Chinese character in a search takes nine bytes of the URL.
limit_request_line = 8190
# How long replies have to finish after SIGTERM or SIGHUP. The systemd unit waits a little longer.
graceful_timeout = 60
# Upgrading a large SQLite database keeps a starting worker from reporting to the master.
timeout = 300

# The app reads proxy headers itself, and only when FORGETMENOT_PROXIES says so.
forwarded_allow_ips = ""
# The app logs requests by route. gunicorn's access log would keep link tokens and search words.
accesslog = None
loglevel = "warning"

# A stream holds two sockets: the browser's and the model's.
OPEN_FILES = 2 * worker_connections + 1000


def on_starting(master):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

    # A worker that refuses to start has said why in one line, which these would only bury.
    def is_news(record):
        return not record.getMessage().endswith(
            (f"exited with code {master.APP_LOAD_ERROR}.", "Shutting down: Master", "App failed to load.")
        )

    master.log.error_log.addFilter(is_news)
