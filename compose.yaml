# Forget-me-not alone, on SQLite; see docs/container.md. deploy/ has files that add MariaDB and SearXNG.

name: forgetmenot

services:
  app:
    image: forgetmenot
    # It is built here, so no registry is asked for an image of that name.
    pull_policy: never
    build:
      context: .
      args: [BASE_IMAGE, PIP_INDEX_URL]
    command: [serve, --host, 0.0.0.0, --workers, "${FORGETMENOT_WORKERS:-1}"]
    env_file:
      - path: .env
        required: false
    # A .env that also serves bin/run may name folders, and what is outside the volume would be lost.
    environment:
      FORGETMENOT_DATA_DIR: /data/app
      FORGETMENOT_ATTACHMENTS_DIR: /data/app/attachments
      FORGETMENOT_CACHE_DIR: /data/models
    ports:
      - "${FORGETMENOT_LISTEN:-127.0.0.1:8000}:8000"
    volumes:
      - data:/data
    restart: unless-stopped
    # A little over graceful_timeout in gunicorn.conf.py, so that replies can finish.
    stop_grace_period: 70s
    cap_drop: [ALL]
    security_opt: [no-new-privileges]

volumes:
  data:
