name: client
version: "1.0"
jobs:
  - name: submit
    command: [sh, submit.sh, "--queue={queue}"]
    env: {LOG_LEVEL: info}
    root: Pod
    settle: 1
    faults: kill-before@1,kill-after@3,reject=403@5
