title: Kueue
version: 0.17.8
about: >-
  Kueue admits the RayClusters and RayJobs of KubeRay 1.8.0. The sweep `job` also looks for the kind of SPARK-59769, and
  finds no later pod that lacks its flavor. In `spark` it admits a SparkApplication, and in `controllers` it is the
  subject itself, installed from its own chart.
install:
  module: github.com/ray-project/kuberay/ray-operator@v1.8.0
  build: {ray-operator: .}
command: sweep --subject ../kuberay/subject.yaml --crd $SOURCE/config/crd/bases --with kueue@$VERSION
bugs:
  label-removed:
    reports: {kueue#13293: "https://github.com/kubernetes-sigs/kueue/pull/13293"}
    what: >-
      A running RayCluster or RayJob can lose its queue label. The cluster then keeps its pods and its quota when it is
      evicted, and the job's pods are deleted once it loses a worker.
    cause: "`ValidateUpdate` in the webhooks of both kinds checks an update only if the new object has the label."
    seen: It was confirmed with kubectl.
    rate: 10
  cores-uncounted:
    reports: {kueue#15833: "https://github.com/kubernetes-sigs/kueue/pull/15833"}
    what: The CPUs of a SparkApplication that gives `cores` are not counted, with no fault at all.
    cause: "`addCPURequests` in `sparkapplication_podset.go` reads only `coreRequest`, though Spark then asks for `cores`."
    seen: The Workload's admission has only memory, while the driver's pod asks for a CPU.
    rate: 10
sweeps:
  - name: cluster
    options: &cluster >-
      --only kueue-cluster --checks quota --patience 15
      --faults evict@create:Pod/*-worker-*,remove-label@create:Pod/*-worker-*+evict@create:Pod/*-worker-*
    finds:
      kept-after-eviction Workload/raycluster-ray-*: label-removed
  - name: cluster-fixed
    version: 0.19.2
    options: *cluster
    fixed: [label-removed]
  - name: job
    options: --only kueue --checks flavor-persistence --faults kill-before@create:Pod/*-worker-* --patience 15
    finds:
      pod-restarted Pod/job-*-head-*: label-removed
    may-find:
      pod-restarted Pod/job-*-workers-worker-*#2: label-removed
  - name: spark
    version: 0.19.2
    install:
      pip: [pyspark==4.3.0]
      module: github.com/kubeflow/spark-operator/v2@v2.6.1
      build: {spark-operator: ./cmd/operator}
      env: {SPARK_HOME: $SITE/pyspark}
    command: >-
      sweep --subject ../kubeflow-spark-operator/subject.yaml --install $SOURCE/charts/spark-operator-chart
      --with kueue@$VERSION
    options: --only kueue --image *spark-operator*=spark-operator --checks quota --faults kill-after@create:Service --patience 5
    finds:
      uncounted SparkApplication/sum: cores-uncounted
  - name: controllers
    version: 0.19.2
    whole: true
    install:
      module: sigs.k8s.io/kueue@v$VERSION
      pinned: [kueue]
    command: sweep --subject subject.yaml --subject-version $VERSION --install $SOURCE/charts/kueue
    options: --faults kill-after --patience 10
