FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/notifyhub
COPY requirements/base.txt requirements/
RUN /opt/notifyhub/bin/pip install --no-cache-dir --requirement requirements/base.txt
COPY . .
RUN /opt/notifyhub/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /data notifyhub \
    && install -d -m 700 -o notifyhub -g notifyhub /data
COPY --from=build /opt/notifyhub /opt/notifyhub
ENV PATH=/opt/notifyhub/bin:$PATH NOTIFYHUB_HOME=/data
USER 10001:10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s --timeout=10s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["notifyhub"]
CMD ["serve", "--host", "0.0.0.0"]
