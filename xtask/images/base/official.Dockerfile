FROM debian:stable-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends busybox git sqlite3 \
 && rm -rf /var/lib/apt/lists \
 && busybox --install -s /usr/bin
ENV LANG=C.UTF-8
CMD ["sh"]
