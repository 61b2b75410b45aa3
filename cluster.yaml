# A lab's own machines. Fill in the CAPITALS, then run `ray up cluster.yaml` from this folder.
# docs/cluster.md says what the machines need, and who can reach which port.
cluster_name: xhate

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS]  # As many as you have, split by commas; or [].

auth:
  ssh_user: SSH_USER
  # The head logs in to the workers. If it has no key for that, name one; Ray copies it there.
  # ssh_private_key: ~/.ssh/xhate_cluster

setup_commands:
  # A folder that every machine mounts at this path. Results and models go there.
  - bash ~/xhate-ray/deploy/node.sh install /SHARED_FOLDER

# Nothing below needs a change.

# Not the whole checkout: Ray would hash .venv and results on every launch.
file_mounts:
  ~/xhate-ray/xhate_ray: xhate_ray
  ~/xhate-ray/experiments: experiments
  ~/xhate-ray/deploy: deploy
  ~/xhate-ray/pyproject.toml: pyproject.toml
  ~/xhate-ray/constraints.txt: constraints.txt
  ~/xhate-ray/README.md: README.md
rsync_exclude: ["__pycache__"]

# The head makes the token, and hands it to each worker over ssh.
cluster_synced_files: ["~/.ray/auth_token"]

head_start_ray_commands:
  - bash ~/xhate-ray/deploy/node.sh start-head
worker_start_ray_commands:
  - bash ~/xhate-ray/deploy/node.sh start-worker $RAY_HEAD_IP
