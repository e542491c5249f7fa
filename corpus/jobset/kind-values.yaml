# For an image that was built on this machine, and is given to --kind-load.
image: {repository: example.com/jobset, tag: 0.12.0, pullPolicy: IfNotPresent}
