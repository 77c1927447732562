services:
  etcd:
    image: berth-example/etcd
    command:
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://127.0.0.1:2379
    ports:
      - "127.0.0.1:2379:2379"
    volumes:
      - data:/data

volumes:
  data:
