# The applications on a Ray cluster: serve deploy serve.yaml
#
# Every machine needs Newsdesk installed, and these in its environment when Ray starts:
#   NEWSDESK_API_KEY   the key that clients send
#   NEWSDESK_STORE     postgresql://USER:PASSWORD@HOST/DATABASE
#   RAY_SERVE_ENABLE_HA_PROXY=1 and RAY_SERVE_THROUGHPUT_OPTIMIZED=1, for the fast ingress.
#   cluster.yaml sets those two.
# For a site's pages, add NEWSDESK_SITES with its origins. docs/access.md has the other keys.
proxy_location: EveryNode
http_options:
  host: 0.0.0.0
  port: 8000
logging_config:
  enable_access_log: false

applications:
  - name: rec
    route_prefix: /rec
    import_path: serve.apps:rec
    args:
      model: s3://my-bucket/models/rec
      min_replicas: 2
      max_replicas: 16
      replica_cpus: 1

  - name: keywords
    route_prefix: /keywords
    import_path: serve.apps:keywords
    args:
      model: s3://my-bucket/models/keywords
      min_replicas: 1
      max_replicas: 4
      replica_cpus: 1

  - name: console
    route_prefix: /
    import_path: serve.apps:console
