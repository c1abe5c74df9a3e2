FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY bot bot
COPY handlers handlers
RUN python -m venv /opt/paritybot \
    && /opt/paritybot/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home paritybot && install -d -m 700 -o paritybot /data
COPY --from=build /opt/paritybot /opt/paritybot
ENV PATH=/opt/paritybot/bin:$PATH PARITYBOT_DATA_DIR=/data PORT=3000
USER 10001
WORKDIR /home/paritybot
VOLUME /data
EXPOSE 3000
# http.client, since urllib would send this through a proxy that the environment names.
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['PORT']), timeout=8); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["paritybot"]
CMD ["serve", "--host", "0.0.0.0"]
