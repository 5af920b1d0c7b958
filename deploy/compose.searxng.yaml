# Adds SearXNG, for searching the web, to compose.yaml; see docs/container.md.
# Only the other containers can reach it.

services:
  app:
    environment:
      FORGETMENOT_SEARXNG_URL: http://searxng:8080

  searxng:
    image: searxng/searxng
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?put one in .env, made by `openssl rand -hex 24`}
    configs:
      - source: searxng
        target: /etc/searxng/settings.yml
    restart: unless-stopped

configs:
  searxng:
    content: |
      use_default_settings: true
      search:
        formats: [json]
      server:
        limiter: false
