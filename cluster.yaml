# A Ray cluster on AWS. From the project's folder: ray up cluster.yaml
# docs/cluster.md says what to put in place of each REPLACE.
cluster_name: newsdesk
auth_mode: token
max_workers: 12
idle_timeout_minutes: 5

# With no security group named, Ray makes one that admits SSH and the cluster's own machines.
provider:
  type: aws
  region: us-east-1
  availability_zone: us-east-1a
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 8}
    node_config:
      InstanceType: m7i.2xlarge
      ImageId: &image ami-REPLACE
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
      IamInstanceProfile: {Name: REPLACE-head}
  # Serving needs no GPU, and the autoscaler prefers a machine without one for such work.
  cpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8}
    node_config:
      InstanceType: m7i.2xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      IamInstanceProfile: {Name: REPLACE-worker}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      # The machines share no disk. This profile lets them share an S3 bucket.
      IamInstanceProfile: {Name: REPLACE-worker}

# Ray reads every byte of a mounted folder, whatever is excluded. So .venv must be in none.
file_mounts:
  ~/newsdesk/keygen: keygen
  ~/newsdesk/newsbase: newsbase
  ~/newsdesk/newsrec: newsrec
  ~/newsdesk/pipelines: pipelines
  ~/newsdesk/serve: serve
  ~/newsdesk/configs: configs
  ~/newsdesk/cluster: cluster
  ~/newsdesk/pyproject.toml: pyproject.toml
  ~/newsdesk/README.md: README.md
  ~/newsdesk/requirements.lock: requirements.lock
rsync_exclude: [__pycache__]

setup_commands:
  - cloud-init status --wait >/dev/null || true  # until then, the first boot holds apt's lock
  - sudo apt-get update -qq && sudo apt-get -o DPkg::Lock::Timeout=600 install -y -qq python3-venv
  - test -d ~/venv || python3 -m venv ~/venv
  - ~/venv/bin/pip install --quiet --constraint ~/newsdesk/requirements.lock ~/newsdesk boto3
  # First in the file, since Ubuntu's .bashrc returns early in some shells.
  - grep -q venv/bin ~/.bashrc || sed -i '1i export PATH=$HOME/venv/bin:$PATH' ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    bash ~/newsdesk/cluster/with-environment
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    bash ~/newsdesk/cluster/with-environment
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
