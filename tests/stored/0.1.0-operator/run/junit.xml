<?xml version="1.0" encoding="utf-8"?>
<testsuites name="killpoint" tests="4" failures="3" errors="0" skipped="0" time="46.49">
  <testsuite name="sweep" tests="4" failures="3" errors="0" skipped="0" time="46.49">
    <properties>
      <property name="back end" value="local" />
      <property name="kubernetes" value="1.34.3" />
      <property name="etcd" value="3.4.16" />
      <property name="killpoint" value="0.1.0" />
      <property name="started" value="2026-12-29T20:52:18Z" />
      <property name="command" value="killpoint sweep --subject subject.yaml --jobs 2" />
    </properties>
    <testcase classname="sweep.operator reconcile" name="clean" time="9.59" />
    <testcase classname="sweep.operator reconcile" name="kill-after-1" time="17.59">
      <failure message="ConfigMap settings-… has no owner; ConfigMap settings-… outlives its job" type="owner-references">owner-references: ConfigMap settings-44cdf0ce091fbd50 has no owner. It is created at step 1 with no owner and gets one only at step 2.
garbage-collection: ConfigMap settings-44cdf0ce091fbd50 outlives its job. It is created at step 1 with no owner and gets one only at step 2. If operator dies in between, nothing will ever delete it. It was still there after 2 s.
replay: killpoint replay run kill-after-1</failure>
    </testcase>
    <testcase classname="sweep.operator reconcile" name="kill-after-3" time="9.15">
      <failure message="Pod worker-… is made in surplus" type="exactly-once">exactly-once: Pod worker-pcn2q is made in surplus. 2 of them existed at once (UIDs 73117a98, b8952728). The clean run has 1.
replay: killpoint replay run kill-after-3</failure>
    </testcase>
    <testcase classname="sweep.operator reconcile" name="kill-after-4" time="10.16">
      <failure message="Task job ends in another state" type="progress">progress: Task job ends in another state. Its phase is not set, and Running in the clean run. It had 2 s (--settle).
replay: killpoint replay run kill-after-4</failure>
    </testcase>
  </testsuite>
</testsuites>
