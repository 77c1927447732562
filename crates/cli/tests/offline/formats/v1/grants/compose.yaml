include: ['oci://registry.test/stack']
services:
  web:
    image: web
    env_file: prod.env
    command: echo ${CLOUD_KEY}
    ports: ['0.0.0.0:8080:80']
    volumes:
      - /berth-fixture/read:/read:ro
      - /berth-fixture/write:/write
      - ./conf:/conf:ro
      - ./nested/file:/file:ro
  built:
    build: /berth-fixture/context
  strong:
    build: {context: 'https://git.test/app.git', network: host}
    privileged: true
    cap_add: [SYS_ADMIN]
secrets:
  key: {file: /berth-fixture/key}
volumes:
  db: {name: the-engines}
  bound: {driver: local, driver_opts: {type: none, o: 'bind,"é"', device: /berth-fixture/disk}}
  plugin: {driver: other}
networks:
  proxy: {external: true}
  lan: {driver: macvlan}
