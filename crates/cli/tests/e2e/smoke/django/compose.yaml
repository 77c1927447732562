services:
  db:
    image: berth-example/postgres
    environment: { POSTGRES_USER: notes, POSTGRES_PASSWORD: notes, POSTGRES_DB: notes }
    ports: ["127.0.0.1:18432:5432"]
    volumes: [data:/var/lib/postgresql/data]
    healthcheck: { test: "pg_isready -h 127.0.0.1 -U notes", interval: 1s, retries: 120 }

volumes:
  data:
