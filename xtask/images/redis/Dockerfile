FROM berth-example/base
COPY rootfs /
COPY entrypoint.sh /usr/local/bin/
RUN chmod 755 /usr/local/bin/entrypoint.sh \
 && echo 'redis:x:999:999::/data:/bin/sh' >> /etc/passwd \
 && echo 'redis:x:999:' >> /etc/group \
 && install -d -o redis -g redis /data
VOLUME /data
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["entrypoint.sh"]
CMD ["redis-server"]
