services:
  app:
    image: berth-example/base
    command: sh -c 'install -D /srv/server.sh /www/cgi-bin/notes && exec httpd -f -p 8000 -h /www'
    init: true
    stop_grace_period: 0s
    working_dir: /srv
    environment:
      NOTES_URL: http://app:8000
    ports:
      - "18123:8000"
    volumes:
      - .:/srv:ro
      - data:/data

volumes:
  data:
