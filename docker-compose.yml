# The API, workers and Redis. docs/deployment.md explains it.
#
#   echo "NEARSPAN_API_KEY=$(openssl rand -hex 24)" >> .env
#   docker compose up --detach --build --wait
name: nearspan

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # which rotates its files

x-image: &image
  <<: *confined
  build:
    context: .
    dockerfile: docker/Dockerfile
  init: true
  tmpfs: [/tmp]

x-service: &service
  <<: *image
  restart: unless-stopped
  stop_grace_period: 35s # above NEARSPAN_SHUTDOWN_SECONDS
  env_file:
    - path: .env # any other NEARSPAN_* setting
      required: false
  environment:
    NEARSPAN_API_KEY: ${NEARSPAN_API_KEY:?set it in .env or the environment, to a long random key}
    NEARSPAN_REDIS_URL: redis://redis:6379/0
    # These describe the container, so .env may not change them.
    NEARSPAN_DATA_DIR: /data
    NEARSPAN_HOST: 0.0.0.0
    NEARSPAN_PORT: "8000"
  volumes:
    - data:/data
    - cache:/cache
  depends_on:
    redis:
      condition: service_healthy
    compile:
      condition: service_completed_successfully

services:
  api:
    <<: *service
    command: [nearspan, serve]
    ports:
      - ${NEARSPAN_PUBLISH:-127.0.0.1:8000}:8000
    networks: [public, private]
    healthcheck:
      test: [CMD, python, /opt/nearspan/health.py, api]
      interval: 10s
      timeout: 10s
      start_period: 10m

  worker:
    <<: *service
    command: [nearspan, worker]
    deploy:
      replicas: ${NEARSPAN_WORKERS:-2}
    networks: [private]
    healthcheck:
      test: [CMD, python, /opt/nearspan/health.py, worker]
      interval: 15s
      timeout: 10s

  # Runs once before the others, and ends in seconds when the cache already suits this processor.
  compile:
    <<: *image
    command: [python, /opt/nearspan/compile.py]
    volumes:
      - cache:/cache
    network_mode: none
    healthcheck:
      disable: true

  # Whoever can write to Redis can run code in the workers, so it has no published port.
  # It keeps nothing that the data volume lacks, so it saves nothing.
  redis:
    <<: *confined
    image: redis:7.2-alpine
    command: [redis-server, --save, "", --appendonly, "no"]
    user: redis
    restart: unless-stopped
    networks: [private]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      timeout: 5s

networks:
  public:
  private:
    internal: true

volumes:
  data:
  cache:
