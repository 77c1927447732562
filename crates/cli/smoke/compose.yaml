services:
  app:
    image: berth-example/base
    command: sh -c 'echo listening && exec httpd -f -p 8000 -h /data'
    init: true
    stop_grace_period: 0s
    ports:
      - "18124:8000"
    volumes:
      - data:/data

volumes:
  data:
