# The base, with each worker on an NVIDIA GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: hearthcast-cuda
    newName: registry.example/hearthcast-cuda
    newTag: 0.3.0

resources: [../base]

patches:
  - path: worker.yaml
  - target: {kind: ScaledObject, name: worker}
    patch: |
      - {op: replace, path: /spec/maxReplicaCount, value: 4}
