# Forget-me-not as a container; see docs/container.md.

# Any image with glibc, CA certificates and Python 3.11 or newer with its venv module.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS dependencies
# A mirror of PyPI, for where that is slow or blocked.
ARG PIP_INDEX_URL
ENV PATH=/opt/forgetmenot/bin:$PATH
COPY requirements.txt /opt/forgetmenot/
RUN python3 -m venv /opt/forgetmenot \
    && pip install --quiet --no-cache-dir --no-deps --requirement /opt/forgetmenot/requirements.txt

# Only what the wheel holds leaves this stage, whatever else lies in the checkout.
FROM dependencies AS wheel
ARG PIP_INDEX_URL
COPY . /source
RUN pip install --quiet --no-cache-dir --no-deps --root /installed /source

FROM dependencies
RUN useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin forgetmenot \
    && install --directory --owner forgetmenot --group forgetmenot --mode 700 /data
COPY --from=wheel /installed/opt/forgetmenot /opt/forgetmenot

ENV FORGETMENOT_DATA_DIR=/data/app FORGETMENOT_CACHE_DIR=/data/models
# By number, which lets Kubernetes see that it is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000

# http.client, unlike urllib, ignores HTTP_PROXY. Upgrading a large database can take minutes of a start.
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m \
    CMD ["python", "-c", "import http.client as http; app = http.HTTPConnection('127.0.0.1', 8000); app.request('GET', '/healthz'); exit(app.getresponse().status != 200)"]

# SIGTERM gives replies a minute to finish. An image cannot ask for that time: run it with --stop-timeout 70.
ENTRYPOINT ["forgetmenot"]
CMD ["serve", "--host", "0.0.0.0"]
