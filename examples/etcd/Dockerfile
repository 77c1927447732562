# The build context is the folder that holds the program `etcd`, which is linked statically.
FROM scratch
COPY etcd /etcd
ENTRYPOINT ["/etcd"]
