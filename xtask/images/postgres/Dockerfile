FROM berth-example/base
COPY rootfs /
COPY entrypoint.sh /usr/local/bin/
# LLVM is left out of the image. Without its adapter, the server runs with no JIT.
RUN rm -rf /usr/lib/postgresql/*/lib/llvmjit* /usr/lib/postgresql/*/lib/bitcode \
 && ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin/ \
 && chmod 755 /usr/local/bin/entrypoint.sh \
 && echo 'postgres:x:999:999::/var/lib/postgresql:/bin/sh' >> /etc/passwd \
 && echo 'postgres:x:999:' >> /etc/group \
 && install -d -o postgres -g postgres -m 1777 /run/postgresql /var/lib/postgresql /var/lib/postgresql/data \
 && mkdir /docker-entrypoint-initdb.d
# Told no time zone, initdb spends seconds comparing every one that there is with the clock.
ENV PGDATA=/var/lib/postgresql/data TZ=Etc/UTC
VOLUME /var/lib/postgresql/data
EXPOSE 5432
STOPSIGNAL SIGINT
ENTRYPOINT ["entrypoint.sh"]
CMD ["postgres"]
