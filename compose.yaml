# A server on PostgreSQL, reached only from this machine. docs/teams.md has the first token, and TLS.
name: nafuda

services:
  nafuda:
    build: .
    restart: unless-stopped
    ports:
      - 127.0.0.1:8737:8737
    environment:
      NAFUDA_DATABASE_URL: postgresql://nafuda@database/nafuda
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random text}
    volumes:
      - home:/data
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: nafuda
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nafuda]
      interval: 2s
      retries: 30

volumes:
  database:
  home:
