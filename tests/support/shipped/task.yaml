{apiVersion: shipped.killpoint.dev/v1, kind: Task, metadata: {name: pi}}
