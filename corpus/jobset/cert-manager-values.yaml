# Otherwise it makes its own certificate and exits once, and its kubelet then backs off after a kill.
certManager: {enable: true}
