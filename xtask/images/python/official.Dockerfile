FROM python:3.13-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends busybox git sqlite3 \
 && rm -rf /var/lib/apt/lists \
 && busybox --install -s /usr/bin \
 && pip install --no-cache-dir psycopg2-binary pyyaml redis
