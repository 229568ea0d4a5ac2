FROM python:3.13-slim-trixie AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/diffproof UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
# Such as "--extra bedrock" or "--all-extras".
ARG EXTRAS=""
# The dependencies come first, so that a change of code does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --no-install-project $EXTRAS
COPY README.md app.yml ./
COPY bot bot
RUN uv sync --locked --no-dev --no-editable $EXTRAS

FROM python:3.13-slim-trixie
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home diffproof \
    && install -d -o diffproof -g diffproof -m 0700 /data
COPY --from=build /opt/diffproof /opt/diffproof
ENV PATH=/opt/diffproof/bin:$PATH DIFFPROOF_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=30s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 3000); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
# tini reaps the helpers that a stopped git leaves behind.
ENTRYPOINT ["tini", "--", "diffproof"]
CMD ["serve", "--host", "0.0.0.0"]
