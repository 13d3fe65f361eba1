# The server, as the Service newsdesk-serve-svc on port 8000. See docs/cluster.md.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: newsdesk
spec:
  serveConfigV2: |
    proxy_location: EveryNode
    http_options: {host: 0.0.0.0, port: 8000}
    logging_config: {enable_access_log: false}
    applications:
      - name: rec
        route_prefix: /rec
        import_path: serve.apps:rec
        args: {model: "s3://my-bucket/models/rec", min_replicas: 2, max_replicas: 16, replica_cpus: 1}
      - name: console
        route_prefix: /
        import_path: serve.apps:console
  rayClusterConfig:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: ray-head
              image: REPLACE/newsdesk
              envFrom:
                - secretRef: {name: newsdesk}
              env:
                - {name: RAY_SERVE_ENABLE_HA_PROXY, value: "1"}
                - {name: RAY_SERVE_THROUGHPUT_OPTIMIZED, value: "1"}
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2", memory: 6Gi}
    workerGroupSpecs:
      - groupName: replicas
        replicas: 2
        minReplicas: 2
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 1000}
            containers:
              - name: ray-worker
                image: REPLACE/newsdesk
                envFrom:
                  - secretRef: {name: newsdesk}
                env:
                  - {name: RAY_SERVE_ENABLE_HA_PROXY, value: "1"}
                  - {name: RAY_SERVE_THROUGHPUT_OPTIMIZED, value: "1"}
                  - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                resources:
                  requests: {cpu: "2", memory: 6Gi}
                  limits: {cpu: "2", memory: 6Gi}
