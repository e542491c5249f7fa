schema: 1
name: helm
jobs:
  - name: install
    command: helm upgrade --install report ./chart
    cleanup: helm uninstall report
    rerun: true
