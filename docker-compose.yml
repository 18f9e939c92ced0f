# PSM_ES_IMAGES=~/Pictures PSM_ES_TOKEN=a-password PSM_ES_PASSWORD=another-one docker compose up
x-psm-es: &psm-es
  build: .
  environment:
    PSM_ES_ENGINE: http://elasticsearch:9200
    PSM_ES_USER: elastic
    PSM_ES_PASSWORD: &engine-password ${PSM_ES_PASSWORD:?Set PSM_ES_PASSWORD to a password for Elasticsearch}
    PSM_ES_TOKEN: ${PSM_ES_TOKEN:?Set PSM_ES_TOKEN to a password for the page}
  volumes:
    - psm-es:/data
    - type: bind
      source: ${PSM_ES_IMAGES:?Set PSM_ES_IMAGES to a folder of images}
      target: /images
      read_only: true
  depends_on:
    elasticsearch:
      condition: service_healthy

services:
  elasticsearch:
    image: elasticsearch:8.19.21
    environment:
      discovery.type: single-node
      xpack.security.enabled: "true"
      xpack.security.http.ssl.enabled: "false"
      ELASTIC_PASSWORD: *engine-password
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    ports:
      - 127.0.0.1:9200:9200
    volumes:
      - elasticsearch:/usr/share/elasticsearch/data
    healthcheck:
      test: >-
        printf 'user = "elastic:%s"' "$$ELASTIC_PASSWORD" |
        curl --config - --fail --silent "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=3s"
      interval: 5s
      retries: 60
    restart: unless-stopped

  indexer:
    <<: *psm-es
    command: [index, /images]

  web:
    <<: *psm-es
    command: [serve, --host, 0.0.0.0, --port, "8000", --server-name, web]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:8000/health')"]
      interval: 10s
      start_period: 30s
    restart: unless-stopped

volumes:
  elasticsearch:
  psm-es:
