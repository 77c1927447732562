services:
  db:
    image: berth-example/postgres
    container_name: shop-db
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: shop
      POSTGRES_DB: shop
    ports:
      - "15432:5432"
    volumes:
      - db-data:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD-SHELL", "pg_isready -U shop"]
      interval: 5s
      timeout: 5s
      retries: 10

  cache:
    image: berth-example/redis
    command: redis-server --appendonly yes
    ports:
      - "16379:6379"
    healthcheck:
      test: ["CMD", "redis-cli", "ping"]
      interval: 5s
      timeout: 5s
      retries: 10

  migrate:
    image: berth-example/postgres
    command: psql postgresql://shop:shop@db/shop -v ON_ERROR_STOP=1 -1 -f /migrations/schema.sql
    volumes:
      - ./db:/migrations:ro
    depends_on:
      db:
        condition: service_healthy

  api:
    build: ./api
    environment:
      APP_ENV: ${APP_ENV:-development}
      APP_SECRET: ${APP_SECRET:?set it in the shell or in .env}
      DATABASE_URL: postgresql://shop:shop@db/shop
      REDIS_URL: redis://cache
    ports:
      - "${API_PORT:-18000}:8000"
    volumes:
      - ./config.yaml:/app/config.yaml:ro
    depends_on:
      migrate:
        condition: service_completed_successfully
      cache:
        condition: service_healthy
    healthcheck:
      test: ["CMD", "wget", "-qO-", "http://127.0.0.1:8000/health"]
      interval: 5s
      timeout: 5s
      retries: 10

  web:
    image: berth-example/python
    command: python3 /srv/server.py
    init: true
    ports:
      - "18080:8080"
    volumes:
      - ./web:/srv:ro
    depends_on:
      - api
    healthcheck:
      test: ["CMD", "wget", "-qO", "/dev/null", "http://127.0.0.1:8080/"]
      interval: 5s
      timeout: 5s
      retries: 10

volumes:
  db-data:
