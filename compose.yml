# PostgreSQL, a server and two workers. See docs/setup.md.
name: diffproof

x-diffproof: &diffproof
  build: .
  restart: unless-stopped
  environment:
    DIFFPROOF_DATABASE_URL: postgresql://diffproof:${POSTGRES_PASSWORD:?set it to letters and digits}@database/diffproof
    # These come from the shell, or from a .env beside this file.
    HTTPS_PROXY: ${HTTPS_PROXY:-${https_proxy:-}}
    HTTP_PROXY: ${HTTP_PROXY:-${http_proxy:-}}
    ALL_PROXY: ${ALL_PROXY:-${all_proxy:-}}
    NO_PROXY: ${NO_PROXY:-${no_proxy:-}}
    SSL_CERT_FILE: ${SSL_CERT_FILE:+/etc/diffproof/authorities.pem}
  volumes:
    # Shared, so that the workers read the .env that the set-up page writes.
    - data:/data
    - type: bind
      source: ${SSL_CERT_FILE:-/dev/null}
      target: /etc/diffproof/authorities.pem
      read_only: true
  depends_on:
    database:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *diffproof
    # A TLS proxy or a tunnel on the host makes it public.
    ports:
      - "127.0.0.1:3000:3000"

  worker:
    <<: *diffproof
    command: [worker]
    deploy:
      replicas: 2
    # The image's check asks for a page, and a worker serves none.
    healthcheck:
      disable: true

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: diffproof
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, as the first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=diffproof]
      interval: 5s
      retries: 12

volumes:
  data:
  database:
