FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/nextpick \
    && /opt/nextpick/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgres,s3]"

FROM python:3.11-slim-bookworm
# implicit needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data nextpick \
    && install -d -o nextpick -m 700 /data
COPY --from=build /opt/nextpick /opt/nextpick
ENV PATH=/opt/nextpick/bin:$PATH NEXTPICK_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=90s \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health/ready', timeout=3)"]
ENTRYPOINT ["nextpick"]
CMD ["serve", "--host", "0.0.0.0"]
