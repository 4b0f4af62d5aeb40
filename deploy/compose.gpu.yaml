# docker compose -f compose.yaml -f compose.gpu.yaml up -d --build
services:
  worker:
    build:
      args:
        DEVICE: cuda
    environment:
      HEARTHCAST_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
