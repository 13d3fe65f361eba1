# Trains the first model from logs in a bucket. See docs/cluster.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: newsdesk-train
spec:
  entrypoint: newsdesk rec train s3://my-bucket/logs --out s3://my-bucket/models/rec
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: ray-head
              image: REPLACE/newsdesk
              envFrom:
                - secretRef: {name: newsdesk}
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
