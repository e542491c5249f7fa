apiVersion: v2
name: tasks
version: 1.0.0
