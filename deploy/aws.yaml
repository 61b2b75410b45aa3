# Spot GPU workers on AWS that scale from zero. UNTESTED: this file has never run on AWS.
# Fill in the CAPITALS, then run `ray up deploy/aws.yaml` from the checkout's root.
# docs/cluster.md says how to find the image and how to make the file system.
cluster_name: xhate-aws
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false
  # Ray lets this group's members reach each other, and the world reach port 22 alone.
  security_group:
    GroupName: xhate-aws

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the driver and MLflow, and no trial.
    max_workers: 0
    node_config:
      InstanceType: m6i.xlarge
      ImageId: &image IMAGE_ID  # Deep Learning Base GPU AMI, Ubuntu 24.04.
      # Public subnets of the file system's VPC. Left to itself, Ray may pick another VPC.
      SubnetIds: &subnets [SUBNET_ID]
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  gpu:
    resources: {CPU: 4, GPU: 1}
    min_workers: 0
    max_workers: 8
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      SubnetIds: *subnets
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

# These replace Ray's defaults, which would install a nightly Ray. constraints.txt pins ours.
setup_commands:
  - sudo apt-get -o DPkg::Lock::Timeout=600 update -qq
  - sudo apt-get -o DPkg::Lock::Timeout=600 install -y -qq nfs-common python3-venv python3-dev gcc
  - >-
    mountpoint -q /shared || (sudo mkdir -p /shared
    && sudo mount -t nfs4 -o nfsvers=4.1,hard,timeo=600,noresvport EFS_DNS_NAME:/ /shared
    && sudo chown ubuntu /shared)
  - bash ~/xhate-ray/deploy/node.sh install /shared
head_setup_commands:
  - . ~/.xhate-ray/env && pip install --quiet boto3
worker_setup_commands: []

file_mounts:
  ~/xhate-ray/xhate_ray: xhate_ray
  ~/xhate-ray/experiments: experiments
  ~/xhate-ray/deploy: deploy
  ~/xhate-ray/pyproject.toml: pyproject.toml
  ~/xhate-ray/constraints.txt: constraints.txt
  ~/xhate-ray/README.md: README.md
rsync_exclude: ["__pycache__"]
cluster_synced_files: ["~/.ray/auth_token"]

# Ray's defaults would also open the dashboard to every address.
head_start_ray_commands:
  - bash ~/xhate-ray/deploy/node.sh start-head
worker_start_ray_commands:
  - bash ~/xhate-ray/deploy/node.sh start-worker $RAY_HEAD_IP
