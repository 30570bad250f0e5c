# `nafuda serve`. Its store is in /data, unless NAFUDA_DATABASE_URL names a PostgreSQL.
FROM python:3.11-slim

WORKDIR /source
COPY . .
RUN pip install --no-cache-dir --constraint requirements.lock ".[postgres]" \
    && useradd --system --no-create-home nafuda \
    && install --directory --owner nafuda --mode 700 /data

USER nafuda
WORKDIR /data
ENV NAFUDA_HOME=/data
VOLUME /data
EXPOSE 8737
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8737/health')"]
ENTRYPOINT ["nafuda"]
CMD ["serve", "--host", "0.0.0.0"]
