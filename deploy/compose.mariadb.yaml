# Adds MariaDB to compose.yaml; see docs/container.md. Only the other containers can reach it.

x-password: &password ${MARIADB_PASSWORD:?put one in .env, made by `openssl rand -hex 24`}

services:
  app:
    environment:
      DATABASE_URL: mysql+pymysql://forgetmenot:${MARIADB_PASSWORD}@mariadb/forgetmenot
    # This also stops the app first, so that replies can be saved.
    depends_on:
      mariadb:
        condition: service_healthy

  mariadb:
    image: mariadb:lts
    environment:
      MARIADB_DATABASE: forgetmenot
      MARIADB_USER: forgetmenot
      MARIADB_PASSWORD: *password
      MARIADB_RANDOM_ROOT_PASSWORD: "1"
      MARIADB_AUTO_UPGRADE: "1"
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 10s
      start_period: 2m
    volumes:
      - mariadb:/var/lib/mysql
    restart: unless-stopped
    stop_grace_period: 1m

volumes:
  mariadb:
