FROM scratch
COPY rootfs /
# What the packages' install scripts would have done. Busybox leaves existing commands alone.
RUN busybox --install -s /usr/bin \
 && mkdir -p /home /root /run /tmp /usr/local/bin /var/tmp \
 && chmod 1777 /tmp /var/tmp \
 && rm -rf /var/run && ln -s ../run /var/run \
 && printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n' > /etc/passwd \
 && printf 'root:x:0:\nnogroup:x:65534:\n' > /etc/group
ENV LANG=C.UTF-8
CMD ["sh"]
