title: YuniKorn
version: 1.9.0
about: >-
  The conformance suites test the scheduler itself, with no subject. [What the schedulers do](schedulers.md) has the
  measurements.
command: run --only on-its-own --with yunikorn@$VERSION
bugs:
  made-twice:
    what: After a restart it makes placeholders again for the members of a gang that already run.
    cause: "`createAppPlaceholders` in `placeholder_manager.go` counts the placeholders that exist, and not the members."
    seen: After the restart it creates and binds a new placeholder for the driver and for each executor that is Running.
    rate: 10
  gang-lost:
    reports: {YUNIKORN-1217: "https://issues.apache.org/jira/browse/YUNIKORN-1217"}
    what: After a restart, a gang whose executor was created in its driver's second can lose its task groups.
    cause: >-
      `pkg/cache/context.go` sorts pods by their creation time in whole seconds, with no tie-break, and the first pod
      defines the application.
    seen: Of the 20 such gangs in a trial, between 10 and 18 get no placeholder after the restart. The rate is of whole trials.
    rate: 10
  placeholders-kept:
    reports: {YUNIKORN-588: "https://issues.apache.org/jira/browse/YUNIKORN-588"}
    what: A failed driver's placeholders keep their capacity for 30 s.
    cause: Nothing releases them until the application's `completingTimeout` has passed.
    seen: The first delete of a placeholder comes 30 s after the driver has failed.
    rate: 10
sweeps:
  - name: suites
    finds:
      made-twice Pod/driver: made-twice
      gang-lost-on-tie Pod/driver: gang-lost
      "kept-after-failure Pod/{id}-0-driver": placeholders-kept
