# Name your images and your brokers here. docs/operations.md has the rest.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hearthcast

images:
  - name: hearthcast
    newName: registry.example/hearthcast
    newTag: 0.3.0

configMapGenerator:
  - name: settings
    literals:
      - HEARTHCAST_KAFKA=kafka.kafka.svc:9092
      - HEARTHCAST_MODELS=/models
      - HEARTHCAST_LOG_FORMAT=json

resources:
  - namespace.yaml
  - volumes.yaml
  - store.yaml
  - worker.yaml
  - nightly.yaml
  - toolbox.yaml
  # This one needs KEDA.
  - scaling.yaml
