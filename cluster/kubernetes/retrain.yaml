# Retrains every day, until the job is deleted. See docs/cluster.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: newsdesk-retrain
spec:
  entrypoint: newsdesk rec retrain --url http://newsdesk-serve-svc:8000 --every 24h
  backoffLimit: 10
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
